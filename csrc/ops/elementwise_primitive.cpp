// The dispatcher's kernels for `_elementwise` and its backward.

#include "ops/autograd.h"
#include "ops/elementwise.h"

namespace torchext::ops {
namespace {

using ForwardSignature = Tensor(TX_ELEMENTWISE_PARAMETERS);
using BackwardSignature = std::vector<Tensor>(const Tensor&, TX_ELEMENTWISE_PARAMETERS, int64_t);

const auto& forward_op() {
  static const auto op = find_op("_elementwise").typed<ForwardSignature>();
  return op;
}

const auto& backward_op() {
  static const auto op = find_op("_elementwise_backward").typed<BackwardSignature>();
  return op;
}

Tensor forward_kernel(TX_ELEMENTWISE_PARAMETERS) {
  const Elementwise call(TX_ELEMENTWISE_ARGUMENTS);
  const Dims<int64_t> shape = call.shape<int64_t>();
  Tensor out = allocate(call.output<int64_t>(shape), call.device());
  run_elementwise(call, shape, out);
  return out;
}

Tensor forward_meta(TX_ELEMENTWISE_PARAMETERS) {
  const Elementwise call(TX_ELEMENTWISE_ARGUMENTS);
  return allocate(call.output<SymInt>(call.shape<SymInt>()), call.device());
}

// A plain sum's gradient is a view of the upstream, where the summed axes broadcast back as they are.
bool expands_back(const Tensor& result, const Tensor& x, c10::IntArrayRef dims, bool keepdim) {
  return result.scalar_type() == x.scalar_type() &&
         (keepdim || std::ranges::all_of(dims, [&](int64_t d) { return d >= 0 && d < std::ssize(dims); }));
}

// As in torch, a numerator is kept only for the divisor's gradient.
std::optional<size_t> unread_argument(const ElementwiseOp& row, const Tensor& result, const Tensor* a,
                                      const Tensor* b) {
  constexpr size_t kPositionOfA = 1;
  const auto same_size = [](const SymInt& x, const SymInt& y) { return known(x.sym_eq(y)); };
  const bool unread = row.function == "div" && a && !wants_gradient({b}) && a->dtype() == result.dtype() &&
                      a->device() == result.device() &&
                      std::ranges::equal(a->sym_sizes(), result.sym_sizes(), same_size);
  return unread ? std::optional(kPositionOfA) : std::nullopt;
}

Tensor forward_autograd(c10::DispatchKeySet keys, TX_ELEMENTWISE_PARAMETERS) {
  Tensor result = below_autograd(forward_op(), keys, TX_ELEMENTWISE_ARGUMENTS);
  const Inputs inputs = {present(a), present(b)};
  const bool backward = wants_gradient(inputs), forward = has_tangent(inputs);
  if (!backward && !forward) return result;
  const ElementwiseOp& row = *find_elementwise(op);
  if (row.kind == Kind::Comparison || !result.is_floating_point()) return result;

  if (backward && row.kind == Kind::Sum && !mean && expands_back(result, *a, *dims, keepdim)) {
    static const auto expand = c10::Dispatcher::singleton().findSchemaOrThrow("aten::expand", "");
    set_backward(result, row.node, {&*a}, expand, stack_of(a->sym_sizes(), false));
  } else if (backward) {
    set_backward(result, row.node, inputs, backward_op(), stack_of(TX_ELEMENTWISE_ARGUMENTS),
                 dims ? std::nullopt : unread_argument(row, result, present(a), present(b)));
  }
  if (forward) {
    static const auto jvp =
        find_op("_elementwise_jvp").typed<Tensor(const MaybeTensor&, const MaybeTensor&, TX_ELEMENTWISE_PARAMETERS)>();
    set_tangent(result, jvp.call(tangent(present(a)), tangent(present(b)), op, primal(present(a)), primal(present(b)),
                                 number, dtype, dims, keepdim, mean, scale, shift));
  }
  return result;
}

std::vector<Tensor> backward_kernel(const Tensor& grad, TX_ELEMENTWISE_PARAMETERS, int64_t needs) {
  return run_elementwise_backward(Elementwise(TX_ELEMENTWISE_ARGUMENTS), grad, needs);
}

std::vector<Tensor> backward_meta(const Tensor& grad, TX_ELEMENTWISE_PARAMETERS, int64_t needs) {
  const Elementwise call(TX_ELEMENTWISE_ARGUMENTS);
  call.check_backward<SymInt>(grad, needs);
  std::vector<Tensor> gradients;
  for (int i = 0; i < 2; ++i) {
    if (needs >> i & 1) gradients.push_back(allocate(call.gradient<SymInt>(i), at::kMeta));
  }
  return gradients;
}

// Where the gradients will be differentiated in turn, they come from the reference's slopes.
std::vector<Tensor> backward_autograd(c10::DispatchKeySet keys, const Tensor& grad, TX_ELEMENTWISE_PARAMETERS,
                                      int64_t needs) {
  const Inputs inputs = {&grad, present(a), present(b)};
  if (!wants_gradient(inputs) && !has_tangent(inputs))
    return below_autograd(backward_op(), keys, grad, TX_ELEMENTWISE_ARGUMENTS, needs);
  static const auto vjp = find_op("_elementwise_vjp").typed<BackwardSignature>();
  return vjp.call(grad, TX_ELEMENTWISE_ARGUMENTS, needs);
}

}  // namespace

Tensor elementwise(TX_ELEMENTWISE_PARAMETERS) { return forward_op().call(TX_ELEMENTWISE_ARGUMENTS); }

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  define_primitive(m, "_elementwise(" TX_ELEMENTWISE_SCHEMA ") -> Tensor", TORCH_FN(forward_kernel),
                   TORCH_FN(forward_meta), TORCH_FN(forward_autograd));
  define_primitive(m, "_elementwise_backward(Tensor grad, " TX_ELEMENTWISE_SCHEMA ", int needs) -> Tensor[]",
                   TORCH_FN(backward_kernel), TORCH_FN(backward_meta), TORCH_FN(backward_autograd));
  // These are composites, written in Python.
  m.def("_elementwise_vjp(Tensor grad, " TX_ELEMENTWISE_SCHEMA ", int needs) -> Tensor[]");
  m.def("_elementwise_jvp(Tensor? a_tangent, Tensor? b_tangent, " TX_ELEMENTWISE_SCHEMA ") -> Tensor");
  m.def("_elementwise_complex(" TX_ELEMENTWISE_SCHEMA ") -> Tensor");
}

}  // namespace torchext::ops
