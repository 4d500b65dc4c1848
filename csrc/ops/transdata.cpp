#include "ops/transdata.h"

#include <ATen/ops/scalar_tensor.h>

#include "core/transforms.h"
#include "ops/autograd.h"
#include "ops/backend.h"
#include "ops/codes.h"
#include "ops/out.h"

namespace torchext::ops {
namespace {

constexpr Name kFunction = "transdata";

Tensor kernel(TX_TRANSDATA_PARAMETERS) {
  const Conversion conversion(TX_TRANSDATA_ARGUMENTS);
  Tensor out = allocate(conversion.output, x.device());
  if (!out.is_meta()) conversion.run(out);
  return out;
}

const auto& primitive() {
  static const auto op = find_op("_transdata").typed<decltype(kernel)>();
  return op;
}

Tensor autograd(c10::DispatchKeySet keys, TX_TRANSDATA_PARAMETERS) {
  Tensor result = below_autograd(primitive(), keys, TX_TRANSDATA_ARGUMENTS);
  if (present(scale) || !is_differentiable(result)) return result;
  const bool backward = wants_gradient({&x}), forward = has_tangent({&x});
  if (!backward && !forward) return result;
  const bool unpacks = !find_format(kFunction, src).plain();
  if (backward) {
    const c10::SymIntArrayRef sizes = x.sym_sizes();
    const auto back_shape = unpacks ? at::OptionalSymIntArrayRef() : sizes;
    const auto back_c0 = unpacks ? std::optional(x.sym_size(-1).guard_int(__FILE__, __LINE__)) : std::nullopt;
    set_backward(
        result, "TorchextTransdataBackward", {&x}, primitive(),
        stack_of(dst, src, back_shape, back_c0, groups, x.scalar_type(), std::nullopt, std::nullopt, batch_axes));
  }
  if (forward)
    set_tangent(result,
                primitive().call(*tangent(&x), src, dst, shape, c0, groups, result.scalar_type(), {}, {}, batch_axes));
  return result;
}

MaybeTensor as_tensor(const Tensor& parameter) { return parameter; }

MaybeTensor as_tensor(std::optional<double> scale) {
  if (!scale) return std::nullopt;
  check_scale(kFunction, "scale", *scale);
  return at::scalar_tensor(*scale, at::kFloat);
}

MaybeTensor as_tensor(std::optional<int64_t> zero_point) {
  return zero_point ? MaybeTensor(at::scalar_tensor(*zero_point, at::kLong)) : std::nullopt;
}

template <class Scale, class ZeroPoint, class... Out>
decltype(auto) wrapper(const Tensor& x, Name src, Name dst, at::OptionalSymIntArrayRef shape, std::optional<int64_t> c0,
                       int64_t groups, std::optional<ScalarType> dtype, Scale given_scale, ZeroPoint given_zero_point,
                       Out&... out) {
  const MaybeTensor scale = as_tensor(given_scale), zero_point = as_tensor(given_zero_point);
  const int64_t batch_axes = 0;
  const auto compute = [&] { return primitive().call(TX_TRANSDATA_ARGUMENTS); };
  if constexpr (sizeof...(out) == 0) {
    return compute();
  } else {
    Tensor& target = (out, ...);
    const Conversion conversion(TX_TRANSDATA_ARGUMENTS);
    const auto in_place = [&] {
      if (target.scalar_type() != conversion.output.dtype) return false;
      conversion.run(target);
      return true;
    };
    return fill_out(kFunction, target, conversion.output, {&x, present(scale), present(zero_point)}, Overlap::Refused,
                    in_place, compute);
  }
}

template <class Scale, class ZeroPoint>
void define_form(torch::Library& m, const std::string& overload, const std::string& parameters) {
  define_wrappers(
      m, "transdata", overload,
      "Tensor x, str src, str dst, *, SymInt[]? shape=None, int? c0=None, int groups=1, ScalarType? dtype=None, " +
          parameters,
      wrapper<Scale, ZeroPoint>, wrapper<Scale, ZeroPoint, Tensor>);
}

}  // namespace

void Conversion::run(const Tensor& out) const {
  Tensor operands[kSlots] = {x, {}, {}, out};
  ReorderJob job;
  job.cast = cast;
  if (scale) {
    const auto [scales, zero_points] = checked_parameters();
    operands[kB] = cast == FunctorId::Quantize ? scales.reciprocal() : scales;
    operands[kC] = zero_points.to(at::kFloat);
    for (int slot : {kB, kC}) {
      if (!is_number(operands[slot])) operands[slot] = operands[slot].to(x.device());
    }
    job.settings.lowest_code = lowest_code(operand_of(out).dtype);
  }
  if (out.numel() == 0) return;

  // ATen casts the dtypes that kernels only move, such as float8.
  const bool native = kernel_dtype(x.scalar_type()) && kernel_dtype(out.scalar_type());
  if (!native && cast == FunctorId::Dequantize) {
    Conversion wide = *this;
    wide.output.dtype = at::kFloat;
    const Tensor floats = allocate(wide.output, out.device());
    wide.run(floats);
    out.copy_(floats);
    return;
  }
  if (!native) operands[kA] = x.to(scale ? at::kFloat : out.scalar_type());
  job.casts = scale || operands[kA].scalar_type() != out.scalar_type();
  job.source_size = operands[kA].element_size();
  job.target_size = out.element_size();

  const int storage_slot = unpacks ? kA : kOut;
  const int64_t rank = plain_shape.size();
  Dims<Axis> axes;
  for (const SymInt& size : plain_shape) axes.push_back({size.expect_int(), {}});
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!operands[slot].defined()) continue;
    job.operands[slot] = operand_of(operands[slot]);
    job.operands[slot].number = (slot == kB || slot == kC) && is_number(operands[slot]);
    if (slot == storage_slot) continue;
    const Dims<int64_t> strides = loop_strides(operands[slot], rank);
    for (int64_t d = 0; d < rank; ++d) axes[d].stride[slot] = strides[d];
  }
  const Dims<int64_t> storage_strides = loop_strides(operands[storage_slot], operands[storage_slot].dim());
  const Backend backend(out.device());
  if (unpacks || !target.plain()) {
    return for_each_box(
        mapping.layout(!unpacks, {axes.data(), axes.size()}, {storage_strides.data(), storage_strides.size()}),
        [&](Box& box) { backend->reorder(job, box); });
  }

  const Name order = Mapping::letters_of(kFunction, output.sizes, target, source, batch_axes);
  Box box;
  for (int64_t d = rank - 1; d >= 0; --d) {
    if (axes[d].extent == 1) continue;
    axes[d].stride[kOut] =
        storage_strides[target.rank && d >= batch_axes ? batch_axes + order.find(mapping.letters()[d - batch_axes])
                                                       : d];
    box.plan.add(axes[d]);
  }
  backend->reorder(job, box);
}

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  define_primitive(m,
                   "_transdata(Tensor x, str src, str dst, SymInt[]? shape, int? c0, int groups, ScalarType? dtype, "
                   "Tensor? scale, Tensor? zero_point, int batch_axes) -> Tensor",
                   TORCH_FN(kernel), TORCH_FN(kernel), TORCH_FN(autograd));
  define_form<std::optional<double>, std::optional<int64_t>>(m, "", "float? scale=None, int? zero_point=None");
  define_form<const Tensor&, const Tensor&>(m, "Tensor_Tensor", "Tensor scale, Tensor zero_point");
  define_form<const Tensor&, std::optional<int64_t>>(m, "Tensor_Scalar", "Tensor scale, int? zero_point=None");
  define_form<std::optional<double>, const Tensor&>(m, "Scalar_Tensor", "float? scale=None, Tensor zero_point");
}

}  // namespace torchext::ops
