#pragma once

// Checks for 8-bit codes and their parameters.

#include "ops/numbers.h"
#include "ops/tensors.h"

namespace torchext::ops {

inline bool is_code(ScalarType dtype) { return dtype == at::kByte || dtype == at::kChar; }

inline void check_scale(Name function, Name argument, double scale) {
  TORCH_CHECK(static_cast<float>(scale) > 0 && std::isfinite(static_cast<float>(scale)) &&
                  std::isfinite(static_cast<float>(1 / scale)),
              function, ": ", argument, " is ", scale,
              ", but must be positive and finite in float32, as must its inverse");
}

inline void check_zero_point(Name function, Name argument, int64_t zero_point, ScalarType codes) {
  const Dtype dtype = *kernel_dtype(codes);
  TORCH_CHECK(fits(zero_point, dtype), function, ": ", argument, " is ", zero_point, ", but must be in [",
              static_cast<int>(lowest(dtype)), ", ", static_cast<int>(highest(dtype)), "] for ", codes, " codes");
}

}  // namespace torchext::ops
