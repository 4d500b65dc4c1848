// Elementwise ops on 8-bit codes: the float functors, between a dequantizing load and a quantizing store.

#include "ops/quantized.h"

#include "ops/backend.h"
#include "ops/codes.h"
#include "ops/elementwise_table.h"
#include "ops/library.h"

#define TX_QUANTIZED_ARGUMENTS op, a, a_scale, a_zero_point, b, b_scale, b_zero_point, out_scale, out_zero_point

namespace torchext::ops {
namespace {

bool has_quantized_form(const ElementwiseOp& row) {
  return is_binary_function(row) &&
         (row.kind == Kind::Comparison || row.kind == Kind::Exact || row.functor == FunctorId::SquaredDifference);
}

Tensor quantized_kernel(TX_QUANTIZED_PARAMETERS) {
  Tensor out = allocate(describe_quantized(TX_QUANTIZED_ARGUMENTS), a.is_cpu() ? b.device() : a.device());
  if (out.is_meta() || out.numel() == 0) return out;
  const ElementwiseOp& row = *find_elementwise(op);
  MapJob job;
  job.functor = row.functor;
  PlanBuilder plan(job.plan, out.sizes());
  const auto attach = [&](int slot, const Tensor& t, double scale, int64_t zero_point) {
    plan.attach(slot, loop_strides(t, out.dim()));
    Operand& operand = job.operands[slot] = operand_of(t);
    operand.number = is_number(t);
    if (is_code(t.scalar_type()))
      operand.transform = Transform::Codes, operand.scale = scale, operand.shift = zero_point;
  };
  attach(row.swaps ? kB : kA, a, a_scale, a_zero_point);
  attach(row.swaps ? kA : kB, b, b_scale, b_zero_point);
  attach(kOut, out, out_scale, out_zero_point);
  if (row.kind == Kind::Comparison) job.result = Dtype::Bool;
  Backend(out.device())->map(job);
  return out;
}

Tensor quantized(TX_QUANTIZED_PARAMETERS) {
  static const auto primitive = find_op("_quantized").typed<decltype(quantized_kernel)>();
  return primitive.call(TX_QUANTIZED_ARGUMENTS);
}

}  // namespace

Output<SymInt> describe_quantized(TX_QUANTIZED_PARAMETERS) {
  const ElementwiseOp* row = find_elementwise(op);
  TORCH_CHECK(row && has_quantized_form(*row), "_quantized: unknown op '", op, "'");
  const std::string function = "quantized." + std::string(op);
  const auto check = [&](Name argument, Name scale_name, Name zero_point_name, const Tensor& codes, double scale,
                         int64_t zero_point) {
    check_dense(function, argument, codes);
    TORCH_CHECK(is_code(codes.scalar_type()), function, ": ", argument, " has dtype ", codes.scalar_type(),
                ", but must hold uint8 or int8 codes");
    check_scale(function, scale_name, scale);
    check_zero_point(function, zero_point_name, zero_point, codes.scalar_type());
  };
  check("a", "a_q.scale", "a_q.zero_point", a, a_scale, a_zero_point);
  check("b", "b_q.scale", "b_q.zero_point", b, b_scale, b_zero_point);
  check("a", "out_q.scale", "out_q.zero_point", a, out_scale, out_zero_point);
  TORCH_CHECK(a.device() == b.device() || is_number(a) || is_number(b), function,
              ": Expected all tensors to be on the same device, but a is on ", a.device(), " and b on ", b.device());
  const Dims<SymInt> shape = broadcast(function, "a", a.sym_sizes(), "b", b.sym_sizes());
  check_size<SymInt>(function, shape);
  return {shape, strides_like<SymInt>(shape, {&a, &b}), row->kind == Kind::Comparison ? at::kBool : a.scalar_type()};
}

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  const std::string inputs = "Tensor a, float a_scale, int a_zero_point, Tensor b, float b_scale, int b_zero_point";
  const std::string all = inputs + ", float out_scale, int out_zero_point) -> Tensor";
  define_primitive(m, "_quantized(str op, " + all, TORCH_FN(quantized_kernel), TORCH_FN(quantized_kernel),
                   not_differentiable());
  for (const ElementwiseOp& row : kElementwiseOps) {
    if (!has_quantized_form(row)) continue;
    const std::string start = "quantized_" + std::string(row.name) + "(";
    const auto define = [&]<class... OutParameter>(const std::string& schema) {
      define_wrapper(m, start + schema,
                     [op = row.name](const Tensor& a, double a_scale, int64_t a_zero_point, const Tensor& b,
                                     double b_scale, int64_t b_zero_point, OutParameter... out) {
                       if constexpr (sizeof...(out)) {
                         return quantized(op, a, a_scale, a_zero_point, b, b_scale, b_zero_point, out...);
                       } else {
                         return quantized(op, a, a_scale, a_zero_point, b, b_scale, b_zero_point, 1, 0);
                       }
                     });
    };
    row.kind == Kind::Comparison ? define.operator()<>(inputs + ") -> Tensor")
                                 : define.operator()<double, int64_t>(all);
  }
}

}  // namespace torchext::ops
