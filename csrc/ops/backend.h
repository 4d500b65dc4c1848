#pragma once

#include <c10/core/DeviceGuard.h>

#include "cpu/drivers.h"

namespace torchext::ops {

struct Drivers {
  void (*map)(MapJob&);
  void (*reorder)(const ReorderJob&, Box&);
  std::optional<int64_t> (*check_labels)(const Labels&);
  void (*resolve_labels)(const Labels&, const Operand&);
  std::optional<int64_t> (*one_hot)(const OneHotJob&);
  void (*one_hot_sum)(OneHotSumJob&);
};

inline bool has_kernels(c10::Device device) { return device.is_cpu(); }

// The drivers of a device, which is the current one while this lives.
class Backend {
 public:
  explicit Backend(c10::Device) {}

  const Drivers* operator->() const {
    static constexpr Drivers on_cpu = {cpu::map,     cpu::reorder,    cpu::check_labels, cpu::resolve_labels,
                                       cpu::one_hot, cpu::one_hot_sum};
    return &on_cpu;
  }
};

}  // namespace torchext::ops
