#pragma once

// The `_elementwise` primitive: op(a, b), summed over `dims` if there are any. A number takes the place of the missing
// tensor. For power, exp and log, `a` stands for scale * a + shift, and the number is the exponent or the base.

#include "ops/elementwise_table.h"
#include "ops/tensors.h"

#define TX_ELEMENTWISE_SCHEMA                                                                                     \
  "str op, Tensor? a, Tensor? b, Scalar? number, ScalarType? dtype, int[]? dims, bool keepdim, bool mean, float " \
  "scale, float shift"
#define TX_ELEMENTWISE_PARAMETERS                                                                           \
  Name op, const MaybeTensor &a, const MaybeTensor &b, const std::optional<Scalar>&number,                  \
      std::optional<ScalarType> dtype, at::OptionalIntArrayRef dims, bool keepdim, bool mean, double scale, \
      double shift
#define TX_ELEMENTWISE_ARGUMENTS op, a, b, number, dtype, dims, keepdim, mean, scale, shift

namespace torchext::ops {

// A call whose arguments have been checked, but for its shapes.
struct Elementwise {
  explicit Elementwise(TX_ELEMENTWISE_PARAMETERS);

  template <class Int>
  Dims<Int> shape() const;  // that the operands broadcast to
  template <class Int>
  Output<Int> output(c10::ArrayRef<Int> shape) const;
  template <class Int>
  Output<Int> gradient(int operand) const;

  // Checks a backward's own arguments, and returns the broadcast shape.
  template <class Int>
  Dims<Int> check_backward(const Tensor& grad, int64_t needs) const;

  c10::Device device() const;

  // As in torch, a comparison sees both operands as the half type.
  bool rounds_operands() const { return row.kind == Kind::Comparison && c10::isReducedFloatingType(common); }

  // The number as the op sees it.
  Scalar rounded_number() const;

  const ElementwiseOp& row;
  Name function;
  const Tensor* tensors[2];
  const Scalar* number;
  bool sums, keepdim, mean;
  AxisFlags summed;
  double scale, shift;

  ScalarType common;  // of the operands
  ScalarType result;  // of the op, before any sum
  ScalarType dtype;   // of the output
  Dtype compute;

 private:
  void promote();
  void check_number() const;
};

void run_elementwise(const Elementwise& call, c10::IntArrayRef shape, const Tensor& out);
std::vector<Tensor> run_elementwise_backward(const Elementwise& call, const Tensor& grad, int64_t needs);

// Through the dispatcher.
Tensor elementwise(TX_ELEMENTWISE_PARAMETERS);

}  // namespace torchext::ops
