#pragma once

#include "ops/tensors.h"

#define TX_QUANTIZED_PARAMETERS                                                                    \
  Name op, const Tensor &a, double a_scale, int64_t a_zero_point, const Tensor &b, double b_scale, \
      int64_t b_zero_point, double out_scale, int64_t out_zero_point

namespace torchext::ops {

Output<SymInt> describe_quantized(TX_QUANTIZED_PARAMETERS);

}  // namespace torchext::ops
