#pragma once

#include <c10/core/DeviceGuard.h>

#include "cpu/drivers.h"
#include "cuda/drivers.h"

namespace torchext::ops {

struct Drivers {
  void (*map)(MapJob&);
  void (*reorder)(const ReorderJob&, Box&);
  std::optional<int64_t> (*check_labels)(const Labels&);
  void (*resolve_labels)(const Labels&, const Operand&);
  std::optional<int64_t> (*one_hot)(const OneHotJob&);
  void (*one_hot_sum)(OneHotSumJob&);
};

#define TX_DRIVERS(back_end)                                                                               \
  Drivers {                                                                                                \
    back_end::map, back_end::reorder, back_end::check_labels, back_end::resolve_labels, back_end::one_hot, \
        back_end::one_hot_sum                                                                              \
  }

inline constexpr Drivers kCpuDrivers = TX_DRIVERS(cpu);
#ifdef TX_WITH_CUDA
inline constexpr std::optional<Drivers> kCudaDrivers = TX_DRIVERS(cuda);
#else
inline constexpr std::optional<Drivers> kCudaDrivers;
#endif

inline bool has_kernels(c10::Device device) { return device.is_cpu() || (device.is_cuda() && kCudaDrivers); }

// The drivers of a device, which is the current one while this lives.
class Backend {
 public:
  explicit Backend(c10::Device device) : drivers_(device.is_cpu() ? kCpuDrivers : kCudaDrivers.value()) {
    if (!device.is_cpu()) guard_.reset_device(device);
  }

  const Drivers* operator->() const { return &drivers_; }

 private:
  const Drivers& drivers_;
  c10::OptionalDeviceGuard guard_;
};

}  // namespace torchext::ops
