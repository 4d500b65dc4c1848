#include <ATen/ops/arange.h>
#include <ATen/ops/complex.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "ops/autograd.h"
#include "ops/backend.h"
#include "ops/one_hot.h"

#define TX_ONE_HOT_SUM_ARGUMENTS TX_LABEL_ARGUMENTS, axis, dtype, weights, dims, keepdim, rest

namespace torchext::ops {
namespace {

constexpr Name kFunction = "one_hot_sum";

// The shape of the one-hot times the weights.
Dims<SymInt> product_shape(TX_LABEL_PARAMETERS, int64_t& axis, std::optional<c10::SymIntArrayRef> weights) {
  Dims<SymInt> shape = one_hot_shape(kFunction, TX_LABEL_ARGUMENTS, axis);
  if (!weights) return shape;
  TORCH_CHECK(weights->size() == shape.size(), kFunction, ": weights has shape ", *weights,
              ", but must have the rank of the one-hot, ", c10::SymIntArrayRef(shape),
              "; add axes of size 1 to say which axes it varies along");
  shape = broadcast<SymInt>(kFunction, "the one-hot", shape, "weights", *weights);
  check_size<SymInt>(kFunction, shape);
  return shape;
}

std::optional<c10::SymIntArrayRef> shape_of(const MaybeTensor& t) {
  return present(t) ? std::optional(t->sym_sizes()) : std::nullopt;
}

// Every weight is read, so this is a map over the whole shape.
void sum_hot_and_rest(const LabelSource& source, const Tensor& weights, int64_t axis, const Tensor& out,
                      const AxisFlags* dropped) {
  const int64_t rank = weights.dim(), depth = source.labels.rule.depth;
  const bool exact_in_float = depth <= (1 << 24);
  const bool wide = !exact_in_float || weights.scalar_type() == at::kDouble || out.scalar_type() == at::kDouble;
  const Tensor labels = source.resolve(exact_in_float ? at::kFloat : at::kLong).unsqueeze(axis);
  Dims<int64_t> along_classes(rank, 1);
  along_classes[axis] = depth;
  const Tensor classes = at::arange(depth, labels.options()).view(along_classes);

  MapJob job;
  job.functor = FunctorId::HotAndRest;
  job.compute = job.result = job.terms = wide ? Dtype::F64 : Dtype::F32;
  PlanBuilder plan(job.plan, weights.sizes());
  const Tensor operands[kSlots] = {weights, labels, classes, out[0], out[1]};
  for (int slot = 0; slot < kSlots; ++slot) {
    plan.attach(slot, loop_strides(operands[slot], rank, slot >= kOut ? dropped : nullptr));
    job.operands[slot] = operand_of(operands[slot]);
    job.operands[slot].summed = slot >= kOut && operands[slot].numel() < weights.numel();
  }
  Backend(out.device())->map(job);
}

void sum_hot(const LabelSource& source, const Tensor* weights, Dims<int64_t> shape, int64_t axis, const Tensor& out,
             const AxisFlags* dropped) {
  const int64_t rank = shape.size();
  const Tensor terms = !weights                       ? Tensor()
                       : weights->is_floating_point() ? *weights
                                                      : weights->to(out.is_floating_point() ? at::kDouble : at::kLong);
  AxisFlags class_axis(rank, false);
  class_axis[axis] = true;
  const Dims<int64_t> weight_strides = weights ? loop_strides(terms, rank) : Dims<int64_t>(rank, 0);
  const Dims<int64_t> out_strides = loop_strides(out, rank, dropped);

  // A single class is broadcast to all of the weights', which are then positions like any other.
  const bool single = source.labels.rule.depth == 1;
  if (!single) shape[axis] = 1;
  OneHotSumJob job = {source.labels.rule,
                      operand_of(source.tensor),
                      weights ? operand_of(terms) : Operand{},
                      operand_of(out),
                      single ? 0 : weight_strides[axis],
                      single ? 0 : out_strides[axis],
                      weights && terms.is_floating_point() ? Dtype::F64 : Dtype::I64,
                      {}};
  job.out.summed = true;
  PlanBuilder plan(job.plan, shape);
  plan.attach(kA, loop_strides(source.tensor, rank, &class_axis));
  plan.attach(kB, weight_strides);
  plan.attach(kOut, out_strides);
  Backend(out.device())->one_hot_sum(job);
}

Tensor kernel(TX_ONE_HOT_SUM_PARAMETERS) {
  Tensor out = allocate(describe_one_hot_sum(TX_ONE_HOT_SUM_ARGUMENTS), indices.device());
  if (out.is_meta()) return out;
  const LabelSource source(kFunction, TX_LABEL_ARGUMENTS);
  source.check();
  const Dims<SymInt> symbolic = product_shape(TX_LABEL_ARGUMENTS, axis, shape_of(weights));
  const Dims<int64_t> shape(C10_AS_INTARRAYREF_SLOW(symbolic));
  if (std::ranges::count(shape, 0)) return out.zero_();
  const AxisFlags summed = axis_flags(kFunction, dims, shape.size());
  if (rest) {
    sum_hot_and_rest(source, *weights, axis, out, keepdim ? nullptr : &summed);
  } else {
    sum_hot(source, present(weights), shape, axis, out, keepdim ? nullptr : &summed);
  }
  return out;
}

const auto& primitive() {
  static const auto op = find_op("_one_hot_sum").typed<decltype(kernel)>();
  return op;
}

// `dtype` and `shape` are the weights'.
Tensor backward(const Tensor& grad, TX_LABEL_PARAMETERS, int64_t axis, ScalarType dtype, c10::SymIntArrayRef shape,
                c10::IntArrayRef dims, bool keepdim, bool rest) {
  const Dims<SymInt> product = product_shape(TX_LABEL_ARGUMENTS, axis, shape);
  const AxisFlags summed = axis_flags(kFunction, dims, product.size());
  Tensor upstream = grad;
  Dims<int64_t> broadcast_axes;
  for (int64_t d = 0; d < std::ssize(product); ++d) {
    if (summed[d] && !keepdim) upstream = upstream.unsqueeze(d + rest);
    if (is_one(shape[d]) && !is_one(product[d])) broadcast_axes.push_back(d);
  }
  if (rest) return one_hot(TX_LABEL_ARGUMENTS, axis, dtype, upstream[0], upstream[1], 0, 0);
  return one_hot_sum(TX_LABEL_ARGUMENTS, axis, dtype, upstream.expand_symint(product), broadcast_axes, true, false);
}

Tensor autograd(c10::DispatchKeySet keys, TX_ONE_HOT_SUM_PARAMETERS) {
  Tensor result = below_autograd(primitive(), keys, TX_ONE_HOT_SUM_ARGUMENTS);
  const Inputs inputs = {present(weights)};
  if (!result.is_floating_point()) return result;
  if (wants_gradient(inputs)) {
    static const auto op = find_op("_one_hot_sum_backward");
    set_backward(result, "TorchextOneHotSumBackward", inputs, op,
                 stack_of(TX_LABEL_ARGUMENTS, axis, weights->scalar_type(), weights->sym_sizes(), dims, keepdim, rest));
  }
  if (has_tangent(inputs)) {
    set_tangent(result, one_hot_sum(TX_LABEL_ARGUMENTS, axis, dtype, tangent(&*weights), dims, keepdim, rest));
  }
  return result;
}

Tensor wrapper(const Tensor& indices, std::optional<SymInt> given_depth, const MaybeTensor& weights, int64_t axis,
               at::OptionalIntArrayRef dim, bool keepdim, std::optional<ScalarType> dtype,
               std::optional<int64_t> ignore_index, Name out_of_range) {
  const SymInt depth = depth_or_inferred(kFunction, indices, given_depth, ignore_index);
  axis = wrap_axis(kFunction, "axis", axis, indices.dim() + 1);
  Dims<int64_t> others;
  for (int64_t d = 0; d <= indices.dim(); ++d) {
    if (d != axis) others.push_back(d);
  }
  const ScalarType natural = present(weights) && is_differentiable(*weights) ? weights->scalar_type() : at::kLong;
  return one_hot_sum(TX_LABEL_ARGUMENTS, axis, dtype.value_or(natural), weights, dim.value_or(c10::IntArrayRef(others)),
                     keepdim, false);
}

}  // namespace

Output<SymInt> describe_one_hot_sum(TX_ONE_HOT_SUM_PARAMETERS) {
  const Dims<SymInt> shape = product_shape(TX_LABEL_ARGUMENTS, axis, shape_of(weights));
  if (present(weights)) {
    check_real(kFunction, "weights", *weights);
    TORCH_CHECK(weights->device() == indices.device(), kFunction, ": weights is on ", weights->device(),
                ", but must be on the device of indices, ", indices.device());
  }
  TORCH_CHECK(kernel_dtype(dtype), kFunction,
              ": dtype must be bool, an integer, float16, bfloat16, float32 or float64, but is ", dtype);
  const AxisFlags summed = axis_flags(kFunction, dims, shape.size());
  Dims<SymInt> sizes = reduced_sizes<SymInt>(shape, summed, keepdim);
  if (rest) {
    const Dims<SymInt> hot = one_hot_shape(kFunction, TX_LABEL_ARGUMENTS, axis);
    TORCH_CHECK(present(weights) && weights->is_floating_point() && same_shape(weights->sym_sizes(), hot) &&
                    std::all_of(summed.begin() + axis + 1, summed.end(), std::identity()),
                kFunction, ": expected float weights of the one-hot's shape, ", c10::SymIntArrayRef(hot),
                ", summed over every axis after the classes");
    sizes.insert(sizes.begin(), 2);
  }
  return {sizes, {}, dtype};
}

Tensor one_hot_sum(TX_ONE_HOT_SUM_PARAMETERS) {
  const bool complex_weights = present(weights) && weights->is_complex();
  if (!complex_weights && !c10::isComplexType(dtype)) return primitive().call(TX_ONE_HOT_SUM_ARGUMENTS);
  const auto sum = [&](const MaybeTensor& part) {
    return one_hot_sum(TX_LABEL_ARGUMENTS, axis, c10::toRealValueType(dtype), part, dims, keepdim, rest);
  };
  const Tensor real = sum(complex_weights ? at::real(*weights) : weights);
  return complex_weights && c10::isComplexType(dtype) ? at::complex(real, sum(at::imag(*weights))) : real.to(dtype);
}

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  const std::string options = "int[] dims, bool keepdim, bool rest) -> Tensor";
  define_primitive(m, "_one_hot_sum(" TX_LABEL_SCHEMA ", int axis, ScalarType dtype, Tensor? weights, " + options,
                   TORCH_FN(kernel), TORCH_FN(kernel), TORCH_FN(autograd));
  define_wrapper(
      m,
      "_one_hot_sum_backward(Tensor grad, " TX_LABEL_SCHEMA ", int axis, ScalarType dtype, SymInt[] shape, " + options,
      backward);
  define_wrapper(m,
                 "one_hot_sum(Tensor indices, SymInt? depth, Tensor? weights=None, int axis=-1, *, int[1]? dim=None, "
                 "bool keepdim=False, "
                 "ScalarType? dtype=None, int? ignore_index=None, str out_of_range='error') -> Tensor",
                 wrapper);
}

}  // namespace torchext::ops
