// Checks, types and shapes of a conversion. See Note [Wrappers and primitives].

#include <ATen/TensorOperators.h>
#include <ATen/ops/_assert_async.h>
#include <ATen/ops/scalar_tensor.h>

#include "ops/codes.h"
#include "ops/transdata.h"

namespace torchext::ops {
namespace {

constexpr Name kFunction = "transdata";

// A uint64 above int64's range must not wrap into that of the codes.
Tensor whole(const Tensor& t) {
  const Tensor wrapped = t.to(at::kLong).contiguous();
  return t.scalar_type() == at::kUInt64 ? wrapped.masked_fill(wrapped.lt(0), INT64_MAX) : wrapped;
}

}  // namespace

Conversion::Conversion(const Tensor& input, Name src, Name dst, at::OptionalSymIntArrayRef shape,
                       std::optional<int64_t> given_c0, int64_t group_count, std::optional<ScalarType> dtype,
                       const MaybeTensor& scales, const MaybeTensor& zero_points, int64_t batch)
    : x(input),
      scale(present(scales)),
      zero_point(present(zero_points)),
      source(find_format(kFunction, src)),
      target(find_format(kFunction, dst)),
      unpacks(!source.plain()),
      groups(group_count),
      batch_axes(batch),
      output{{}, {}, dtype.value_or(scale && is_code(x.scalar_type()) ? at::kFloat : x.scalar_type())},
      cast(choose_cast()),
      c0(choose_c0(given_c0)),
      plain_shape(choose_plain_shape(shape)),
      mapping(kFunction, plain_shape, unpacks ? target : source, unpacks ? source : target, c0, groups, batch_axes) {
  check_parameter_shape("scale", scale);
  check_parameter_shape("zero_point", zero_point);
  const c10::SymIntArrayRef storage = mapping.storage_shape();
  output.sizes.assign(storage.begin(), storage.end());
  if (unpacks) {
    TORCH_CHECK(same_shape(x.sym_sizes(), storage), kFunction, ": shape ", plain_shape, " in ", target.name,
                " is stored in ", source.name, " as ", storage, ", but x has shape ", x.sym_sizes());
  } else if (shape && target.plain()) {
    check_plain_result(*shape);
  } else if (shape) {
    TORCH_CHECK(same_shape(*shape, plain_shape), kFunction, ": shape is ", *shape, ", but must be None or that of x, ",
                plain_shape);
  }
  if (shape && target.plain()) output.sizes.assign(shape->begin(), shape->end());
}

FunctorId Conversion::choose_cast() const {
  check_dense(kFunction, "x", x);
  const ScalarType from = x.scalar_type(), to = output.dtype;
  TORCH_CHECK(scale || !zero_point, kFunction, ": zero_point needs a scale");
  if (!scale) {
    TORCH_CHECK(!(c10::isFloatingType(from) && is_code(to)), kFunction, ": casting ", from, " to ", to,
                " needs a scale; pass scale=1.0 to round and saturate");
    return FunctorId::Identity;
  }
  if (c10::isFloatingType(from) && is_code(to)) return FunctorId::Quantize;
  TORCH_CHECK(is_code(from) && c10::isFloatingType(to), kFunction,
              ": a scale quantizes floats to dtype int8 or uint8, or dequantizes those to floats, but x is ", from,
              " and dtype is ", to);
  return FunctorId::Dequantize;
}

int64_t Conversion::choose_c0(std::optional<int64_t> given) const {
  if (!unpacks) {
    TORCH_CHECK(!given || !target.plain(), kFunction, ": c0 is ", *given, ", but must be None between plain formats");
    return given.value_or(default_c0(target, c10::elementSize(output.dtype)));
  }
  TORCH_CHECK(x.dim() >= 4, kFunction, ": x has shape ", x.sym_sizes(), ", which has too few axes for ", source.name);
  const int64_t stored = x.sym_size(-1).guard_int(__FILE__, __LINE__);
  TORCH_CHECK(!given || given == stored, kFunction, ": c0 is ", *given, ", but x of shape ", x.sym_sizes(),
              " is stored with ", stored);
  return stored;
}

c10::SymIntArrayRef Conversion::choose_plain_shape(at::OptionalSymIntArrayRef given) const {
  if (!unpacks) return x.sym_sizes();
  TORCH_CHECK(target.plain(), kFunction, ": one of the two formats must be plain, but they are ", source.name, " and ",
              target.name);
  TORCH_CHECK(given, kFunction, ": unpacking ", source.name, " needs shape, the plain tensor's shape in ", target.name,
              ", since padding hides it");
  return *given;
}

// Between plain formats, a shape may leave out axes of size 1.
void Conversion::check_plain_result(c10::SymIntArrayRef wanted) const {
  const Mapping full(kFunction, wanted, target, source, c0, groups, batch_axes);
  auto given = ByLetter<SymInt>::all(1), actual = given;
  for (size_t d = 0; d < full.letters().size(); ++d) given[full.letters()[d]] = wanted[batch_axes + d];
  for (size_t d = 0; d < mapping.letters().size(); ++d) actual[mapping.letters()[d]] = plain_shape[batch_axes + d];
  const bool fits = target.rank
                        ? same_shape(wanted.slice(0, batch_axes), plain_shape.slice(0, batch_axes)) &&
                              std::ranges::all_of(
                                  target.axes, [&](char letter) { return holds(given[letter].sym_eq(actual[letter])); })
                        : same_shape(wanted, plain_shape);
  TORCH_CHECK(fits, kFunction, ": shape is ", wanted, ", but x of shape ", plain_shape, " is ",
              c10::SymIntArrayRef(output.sizes), " in ", target.name);
}

void Conversion::check_parameter_shape(Name argument, const Tensor* parameter) const {
  if (!parameter) return;
  check_real(kFunction, argument, *parameter);
  TORCH_CHECK(parameter == scale || !parameter->is_floating_point(), kFunction, ": zero_point has dtype ",
              parameter->scalar_type(), ", but must hold integers");
  if (parameter->dim() == 0) return;
  const auto sizes = parameter->sym_sizes();
  const auto matches = [](const SymInt& own, const SymInt& plain) { return is_one(own) || holds(own.sym_eq(plain)); };
  TORCH_CHECK(std::ranges::equal(sizes, plain_shape, matches) &&
                  std::ranges::count_if(sizes.slice(batch_axes), is_one<SymInt>) + batch_axes + 1 >= std::ssize(sizes),
              kFunction, ": ", argument, " has shape ", sizes, ", but must have the rank of the plain shape ",
              plain_shape, ", and vary along one axis only");
}

std::pair<Tensor, Tensor> Conversion::checked_parameters() const {
  const Tensor scales = scale->to(at::kFloat).contiguous();
  const Tensor zero_points = zero_point ? whole(*zero_point) : at::scalar_tensor(0, at::kLong);
  const bool quantizes = cast == FunctorId::Quantize, needs_zero = groups > 1 && quantizes != unpacks;
  const ScalarType codes = quantizes ? output.dtype : x.scalar_type();
  if (scales.is_cpu()) {
    for (float value : elements_of<float>(scales)) check_scale(kFunction, "scale", value);
  } else {
    at::_assert_async((scales.gt(0) & scales.isfinite() & scales.reciprocal().isfinite()).all(),
                      "transdata: scale must be positive and finite");
  }
  if (zero_points.is_cpu()) {
    for (int64_t value : elements_of<int64_t>(zero_points)) {
      check_zero_point(kFunction, "zero_point", value, codes);
      TORCH_CHECK(value == 0 || !needs_zero, kFunction, ": zero_point is ", value,
                  ", but must be 0 for a grouped filter, whose padding is zero bits");
    }
  } else {
    at::_assert_async(zero_points.eq(needs_zero ? zero_points.mul(0) : zero_points.to(codes)).all(),
                      "transdata: zero_point must fit the codes' dtype, and be 0 for a grouped filter");
  }
  return {scales, zero_points};
}

}  // namespace torchext::ops
