#pragma once

// The `_transdata` primitive. It is `transdata`, but its scale and zero point are always tensors, and for
// vmap the tensors and `shape` may start with batch axes.

#include "ops/layouts.h"

#define TX_TRANSDATA_PARAMETERS                                                                                     \
  const Tensor &x, Name src, Name dst, at::OptionalSymIntArrayRef shape, std::optional<int64_t> c0, int64_t groups, \
      std::optional<ScalarType> dtype, const MaybeTensor &scale, const MaybeTensor &zero_point, int64_t batch_axes
#define TX_TRANSDATA_ARGUMENTS x, src, dst, shape, c0, groups, dtype, scale, zero_point, batch_axes

namespace torchext::ops {

// A call whose arguments have been checked, but for the values in its scale and zero point.
struct Conversion {
  explicit Conversion(TX_TRANSDATA_PARAMETERS);

  // The scale as float32 and the zero point as int64. Off the CPU, a bad value is a device-side assertion.
  std::pair<Tensor, Tensor> checked_parameters() const;
  void run(const Tensor& out) const;

  const Tensor& x;
  const Tensor *scale, *zero_point;
  const Format &source, &target;
  bool unpacks;
  int64_t groups, batch_axes;
  Output<SymInt> output;
  FunctorId cast;
  int64_t c0;
  c10::SymIntArrayRef plain_shape;
  Mapping mapping;

 private:
  FunctorId choose_cast() const;
  int64_t choose_c0(std::optional<int64_t> given) const;
  c10::SymIntArrayRef choose_plain_shape(at::OptionalSymIntArrayRef given) const;
  void check_parameter_shape(Name argument, const Tensor* parameter) const;
  void check_plain_result(c10::SymIntArrayRef wanted) const;
};

}  // namespace torchext::ops
