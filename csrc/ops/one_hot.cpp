#include "ops/one_hot.h"

#include <ATen/Dispatch_v2.h>
#include <ATen/ExpandUtils.h>
#include <ATen/ops/real.h>
#include <c10/util/accumulate.h>

#include "ops/autograd.h"
#include "ops/backend.h"
#include "ops/numbers.h"
#include "ops/out.h"

#define TX_ONE_HOT_ARGUMENTS TX_LABEL_ARGUMENTS, axis, dtype, on, off, on_number, off_number

namespace torchext::ops {
namespace {

constexpr Name kFunction = "one_hot";

// A float is truncated to an integer dtype, and infinity fits any float dtype that has it.
bool fits(const Scalar& number, ScalarType dtype) {
  if (c10::isIntegralType(dtype, false) && !number.isFloatingPoint())
    return ops::fits(whole_value(number), *kernel_dtype(dtype));
  const double value = number.isFloatingPoint() ? number.toDouble() : 1.0 * whole_value(number);
  if (c10::isIntegralType(dtype, false))
    return std::abs(value) < 0x1p64 && ops::fits(static_cast<int128>(value), *kernel_dtype(dtype));
  if (dtype == at::kHalf) return !c10::overflows<c10::Half>(value);
  if (dtype == at::kBFloat16) return !c10::overflows<c10::BFloat16>(value);
  return dtype != at::kFloat || !c10::overflows<float>(value);
}

// One of the two values, in the result's dtype.
class Value {
 public:
  // `table` is the result's shape, with 1 along the axes that neither value varies along.
  Value(const MaybeTensor& tensor, const Scalar& number, const Tensor& out, c10::IntArrayRef table, int64_t axis) {
    if (!present(tensor)) {
      AT_DISPATCH_V2(out.scalar_type(), "one_hot",
                     AT_WRAP([&] { new (number_.bytes) scalar_t(number.to<scalar_t>()); }),
                     AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES),
                     AT_EXPAND(AT_FLOAT8_TYPES), at::kHalf, at::kBFloat16, at::kBool);
      values = {.data = number_.bytes, .number = true};
      return;
    }
    values.number = tensor->is_cpu() && tensor->numel() == 1;
    table_ = tensor->to(values.number ? c10::Device(at::kCPU) : out.device(), out.scalar_type());
    if (table_.numel() > 1) {
      table_ = table_.expand(table).reshape({-1, table[axis]});
      const Dims<int64_t> strides = loop_strides(table_, 2);
      values.outer_stride = strides[0], values.class_stride = strides[1];
    }
    values.data = operand_of(table_).data;
  }

  ClassValues values;

 private:
  Number number_;
  Tensor table_;
};

void write(const LabelSource& source, const Tensor& out, int64_t axis, const MaybeTensor& on, const MaybeTensor& off,
           const Scalar& on_number, const Scalar& off_number) {
  if (out.numel() == 0) return source.check();
  axis = wrap_axis(kFunction, "axis", axis, out.dim());
  Dims<int64_t> table(out.sizes());
  std::fill(table.begin() + axis + 1, table.end(), 1);
  const auto varies = [&](const MaybeTensor& t, int64_t d) {
    return present(t) && out.dim() - d <= t->dim() && t->size(d - out.dim()) > 1;
  };
  int64_t rows_per_value = 1;
  for (int64_t d = axis - 1; d >= 0 && !varies(on, d) && !varies(off, d); --d)
    rows_per_value *= std::exchange(table[d], 1);
  const Value hot(on, on_number, out, table, axis), cold(off, off_number, out, table, axis);
  const int64_t outer = c10::multiply_integers(out.sizes().slice(0, axis));
  source.report(Backend(out.device())
                    ->one_hot({source.labels, outer, source.labels.count / outer, rows_per_value,
                               static_cast<int>(out.element_size()), hot.values, cold.values, operand_of(out).data}));
}

Tensor kernel(TX_ONE_HOT_PARAMETERS) {
  Tensor out = allocate(describe_one_hot(TX_ONE_HOT_ARGUMENTS), indices.device());
  if (!out.is_meta()) write(LabelSource(kFunction, TX_LABEL_ARGUMENTS), out, axis, on, off, on_number, off_number);
  return out;
}

const auto& primitive() {
  static const auto op = find_op("_one_hot").typed<decltype(kernel)>();
  return op;
}

// `shape` is that of the values, broadcast together; autograd sums each gradient to its own value's shape. The last two
// have a bit for each value.
std::vector<Tensor> backward(const Tensor& grad, TX_LABEL_PARAMETERS, int64_t axis, c10::SymIntArrayRef shape,
                             int64_t complex_values, int64_t needs) {
  const int64_t leading = grad.dim() - std::ssize(shape);
  Dims<int64_t> dims;
  for (int64_t d = 0; d < grad.dim(); ++d) {
    if (d < leading || is_one(shape[d - leading])) dims.push_back(d);
  }
  const bool rest = needs & 2;
  const Tensor terms = c10::isFloat8Type(grad.scalar_type()) ? grad.to(at::kFloat) : grad;
  const Tensor sums = one_hot_sum(TX_LABEL_ARGUMENTS, axis, c10::promoteTypes(terms.scalar_type(), at::kFloat), terms,
                                  dims, true, rest);
  std::vector<Tensor> gradients;
  for (int i = 0; i < 2; ++i) {
    if (!(needs >> i & 1)) continue;
    const Tensor gradient = rest ? sums[i] : sums;
    gradients.push_back(complex_values >> i & 1 ? gradient : at::real(gradient));
  }
  return gradients;
}

Tensor autograd(c10::DispatchKeySet keys, TX_ONE_HOT_PARAMETERS) {
  Tensor result = below_autograd(primitive(), keys, TX_ONE_HOT_ARGUMENTS);
  const Inputs inputs = {present(on), present(off)};
  if (!is_differentiable(result)) return result;
  if (wants_gradient(inputs)) {
    static const auto op = find_op("_one_hot_backward");
    const auto sizes = [](const MaybeTensor& t) { return present(t) ? t->sym_sizes() : c10::SymIntArrayRef(); };
    const Dims<SymInt> shape = broadcast(kFunction, "on", sizes(on), "off", sizes(off));
    set_backward(result, "TorchextOneHotBackward", inputs, op,
                 stack_of(TX_LABEL_ARGUMENTS, axis, c10::SymIntArrayRef(shape),
                          int64_t{(present(on) && on->is_complex()) + 2 * (present(off) && off->is_complex())}));
  }
  if (has_tangent(inputs)) {
    set_tangent(result, one_hot(TX_LABEL_ARGUMENTS, axis, dtype, tangent(present(on)), tangent(present(off)), 0, 0));
  }
  return result;
}

// on_value or off_value, as the caller gave it.
struct Given {
  MaybeTensor tensor;
  Scalar number = 0;

  Given(Name, const Scalar& value) : number(value) {}
  Given(Name argument, const Tensor& value) {
    TORCH_CHECK(holds(value.sym_numel().sym_eq(1)), kFunction, ": ", argument, " has shape ", value.sym_sizes(),
                ", but must be a number or have one element");
    tensor = value.dim() ? value.reshape({}) : value;
  }

  ScalarType dtype() const {
    if (tensor) return tensor->scalar_type();
    if (number.isComplex()) return c10::typeMetaToScalarType(c10::get_default_complex_dtype());
    return number.isFloatingPoint() ? c10::get_default_dtype_as_scalartype() : at::kLong;
  }
};

ScalarType promoted(const Given& on, const Given& off) {
  if (on.tensor.has_value() == off.tensor.has_value()) return c10::promoteTypes(on.dtype(), off.dtype());
  const auto [tensor, number] = on.tensor ? std::pair(&on, &off) : std::pair(&off, &on);
  // A number counts only if it is of a higher kind.
  if (number->number.isBoolean() || c10::canCast(number->dtype(), tensor->dtype())) return tensor->dtype();
  return tensor->tensor->is_floating_point() ? c10::toComplexType(tensor->dtype()) : number->dtype();
}

template <class On, class Off, class... Out>
decltype(auto) wrapper(const Tensor& indices, std::optional<SymInt> given_depth, const On& on_value,
                       const Off& off_value, int64_t axis, std::optional<ScalarType> given_dtype,
                       std::optional<int64_t> ignore_index, Name out_of_range, Out&... out) {
  const Given hot("on_value", on_value), cold("off_value", off_value);
  const auto& [on, on_number] = hot;
  const auto& [off, off_number] = cold;
  const ScalarType dtype = given_dtype ? *given_dtype : promoted(hot, cold);
  const SymInt depth = depth_or_inferred(kFunction, indices, given_depth, ignore_index);
  if constexpr (sizeof...(out) == 0) {
    return one_hot(TX_ONE_HOT_ARGUMENTS);
  } else {
    Tensor& target = (out, ...);
    const auto in_place = [&] {
      if (target.scalar_type() != dtype || !target.is_contiguous()) return false;
      const LabelSource source(kFunction, TX_LABEL_ARGUMENTS);
      source.check();
      write(source, target, axis, hot.tensor, cold.tensor, hot.number, cold.number);
      return true;
    };
    return fill_out(kFunction, target, describe_one_hot(TX_ONE_HOT_ARGUMENTS), {&indices, present(on), present(off)},
                    Overlap::Refused, in_place, [&] {
                      return one_hot(TX_LABEL_ARGUMENTS, axis, dtype, hot.tensor, cold.tensor, hot.number, cold.number);
                    });
  }
}

template <class On, class Off>
void define_form(torch::Library& m, const std::string& overload, const std::string& values) {
  define_wrappers(m, "one_hot", overload,
                  "Tensor indices, " + values +
                      ", int axis=-1, *, ScalarType? dtype=None, int? ignore_index=None, str out_of_range='error'",
                  wrapper<On, Off>, wrapper<On, Off, Tensor>);
}

}  // namespace

Output<SymInt> describe_one_hot(TX_ONE_HOT_PARAMETERS) {
  const Dims<SymInt> shape = one_hot_shape(kFunction, TX_LABEL_ARGUMENTS, axis);
  const auto check = [&](Name argument, const Tensor* values, const Scalar& number) {
    if (values) {
      check_dense(kFunction, argument, *values);
      const auto sizes = values->sym_sizes();
      const int64_t trailing = std::min<int64_t>(shape.size() - axis - 1, sizes.size());
      TORCH_CHECK(
          at::is_expandable_to(sizes, shape) && std::all_of(sizes.end() - trailing, sizes.end(), is_one<SymInt>),
          kFunction, ": ", argument, " of shape ", sizes, " must broadcast to ", c10::SymIntArrayRef(shape),
          ", with size 1 after the class axis");
      TORCH_CHECK(values->device() == indices.device() || values->is_cpu(), kFunction, ": ", argument, " is on ",
                  values->device(), ", but must be on the device of indices, ", indices.device());
    } else if (!number.isComplex() && may_not_fit(number, kernel_dtype(dtype).value_or(Dtype::F64))) {
      TORCH_CHECK(fits(number, dtype), kFunction, ": ", argument, " ",
                  number.isFloatingPoint() ? c10::str(number.toDouble()) : to_text(whole_value(number)),
                  " does not fit dtype ", dtype, "; pass a wider dtype");
    }
  };
  check("on_value", present(on), on_number);
  check("off_value", present(off), off_number);
  return {shape, {}, dtype};
}

Tensor one_hot(TX_ONE_HOT_PARAMETERS) { return primitive().call(TX_ONE_HOT_ARGUMENTS); }

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  define_primitive(
      m,
      "_one_hot(" TX_LABEL_SCHEMA
      ", int axis, ScalarType dtype, Tensor? on, Tensor? off, Scalar on_number, Scalar off_number) -> Tensor",
      TORCH_FN(kernel), TORCH_FN(kernel), TORCH_FN(autograd));
  define_wrapper(m,
                 "_one_hot_backward(Tensor grad, " TX_LABEL_SCHEMA
                 ", int axis, SymInt[] shape, int complex_values, int needs) -> Tensor[]",
                 backward);
  define_form<Scalar, Scalar>(m, "", "SymInt? depth=None, Scalar on_value=1, Scalar off_value=0");
  define_form<Tensor, Tensor>(m, "Tensor_Tensor", "SymInt? depth, Tensor on_value, Tensor off_value");
  define_form<Tensor, Scalar>(m, "Tensor_Scalar", "SymInt? depth, Tensor on_value, Scalar off_value=0");
  define_form<Scalar, Tensor>(m, "Scalar_Tensor", "SymInt? depth, Scalar on_value, Tensor off_value");
}

}  // namespace torchext::ops
