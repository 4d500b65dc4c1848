// Checks, types and shapes of an elementwise call. See Note [Wrappers and primitives].

#include <ATen/core/Formatting.h>
#include <ATen/native/TypeProperties.h>
#include <c10/core/DefaultDtype.h>

#include "ops/elementwise.h"
#include "ops/numbers.h"

namespace torchext::ops {
namespace {

const ElementwiseOp& row_named(Name op) {
  const ElementwiseOp* row = find_elementwise(op);
  TORCH_CHECK(row, "_elementwise: unknown op '", op, "'");
  return *row;
}

bool is_whole(const Tensor* t) { return !t || !t->is_floating_point(); }

}  // namespace

Elementwise::Elementwise(Name op, const MaybeTensor& a, const MaybeTensor& b, const std::optional<Scalar>& value,
                         std::optional<ScalarType> wanted, at::OptionalIntArrayRef dims, bool keep, bool averages,
                         double factor, double offset)
    : row(row_named(op)),
      function(!dims || row.kind == Kind::Sum ? row.function
               : averages                     ? "mean_of"
                                              : "sum_of"),
      tensors{present(a), present(b)},
      number(value ? &*value : nullptr),
      sums(dims.has_value()),
      keepdim(keep),
      mean(averages),
      scale(factor),
      shift(offset) {
  const bool unary = row.kind >= Kind::Function;
  TORCH_CHECK(unary ? tensors[0] && !tensors[1] && (number || row.functor != FunctorId::Pow)
                    : !!tensors[0] + !!tensors[1] + !!number == 2,
              function, unary ? ": expected one tensor" : ": expected two operands, at least one of them a tensor");
  TORCH_CHECK((row.kind == Kind::Function ? !sums : scale == 1 && shift == 0) && (sums || !mean) &&
                  (sums || !wanted || row.kind == Kind::Comparison) && (row.kind != Kind::Sum || (sums && !number)),
              "_elementwise: these options do not apply to ", op);
  int64_t rank = 0;
  for (int i = 0; i < 2; ++i) {
    if (!tensors[i]) continue;
    check_real(function, unary ? "x" : i ? "b" : "a", *tensors[i]);
    rank = std::max(rank, tensors[i]->dim());
  }
  TORCH_CHECK(!number || !number->isComplex(), function, ": expected a real number, but got ", *number);
  if (sums) summed = axis_flags(function, *dims, rank);
  promote();
  if (number &&
      may_not_fit(*number, is_float(compute) || row.kind == Kind::Comparison ? Dtype::F64 : *kernel_dtype(result)))
    check_number();

  const bool whole = !c10::isFloatingType(result);
  dtype = wanted            ? *wanted
          : !sums || !whole ? result
          : mean            ? c10::get_default_dtype_as_scalartype()
                            : ScalarType::Long;
  TORCH_CHECK(kernel_dtype(dtype), function,
              ": dtype must be bool, an integer, float16, bfloat16, float32 or float64, but is ", dtype);
  TORCH_CHECK(!sums || dtype != at::kBool, function,
              ": dtype is bool, but a sum needs an integer or floating point type");
  TORCH_CHECK(!sums || c10::isFloatingType(dtype) || (whole && !mean), function,
              ": dtype must be a floating point type for this result, but is ", dtype);
}

void Elementwise::promote() {
  const auto [a, b] = tensors;
  const Tensor& first = a ? *a : *b;
  const bool whole = is_whole(a) && is_whole(b) && !(number && number->isFloatingPoint());
  if (whole && (row.kind == Kind::Real || row.kind == Kind::Function)) {
    common = c10::get_default_dtype_as_scalartype();
  } else if (whole && (row.kind == Kind::Difference || row.kind == Kind::Comparison || row.kind == Kind::Sum)) {
    common = ScalarType::Long;
  } else if (a && b ? a->scalar_type() == b->scalar_type() : first.is_floating_point()) {
    common = first.scalar_type();
  } else {
    auto state = at::native::update_result_type_state(first, {});
    state = number ? at::native::update_result_type_state(number->type() == c10::kUInt64 ? Scalar(0) : *number, state)
                   : at::native::update_result_type_state(*b, state);
    common = at::native::result_type(state);
  }
  result = row.kind == Kind::Comparison ? ScalarType::Bool : common;

  if (c10::isFloatingType(common)) {
    compute = common == ScalarType::Double ? Dtype::F64 : Dtype::F32;
  } else if (row.kind == Kind::Difference || row.kind == Kind::Sum) {
    compute = Dtype::I64;
  } else {
    // Every operand keeps its value, even a 0-dim tensor that is wider than the result.
    const Dtype own = *kernel_dtype(first.scalar_type());
    Dtype other = *kernel_dtype(a && b ? b->scalar_type() : common);
    if (number && row.kind == Kind::Comparison && !number->isSymbolic()) {
      const int128 value = whole_value(*number);
      other = fits(value, own)          ? own
              : fits(value, Dtype::I32) ? Dtype::I32
              : fits(value, Dtype::I64) ? Dtype::I64
                                        : Dtype::U64;
    }
    compute = holding_both(own, other);
    if (row.kind == Kind::Widened && size_of(compute) < 8) compute = holding_both(compute, Dtype::I32);
  }
}

void Elementwise::check_number() const {
  if (row.functor == FunctorId::Exp || row.functor == FunctorId::Log) {
    const double base = rounded_number().toDouble();
    const bool logarithm = row.functor == FunctorId::Log;
    TORCH_CHECK(base > 0 && std::isfinite(base) && !(logarithm && base == 1), function, ": base is ", *number,
                ", but must be positive and finite", logarithm ? " and not 1" : "", ", or None or -1 for e");
  }
  if (is_float(compute) || row.kind == Kind::Comparison) return;
  const int128 value = whole_value(*number);
  const Dtype limits = *kernel_dtype(result);
  TORCH_CHECK(fits(value, limits), function, ": the number ", to_text(value), " does not fit the result's dtype, ",
              result, "; expected one in [", to_text(lowest(limits)), ", ", to_text(highest(limits)), "]");
  if (!tensors[0]) return;
  TORCH_CHECK(row.functor != FunctorId::Pow || value >= 0, function,
              ": Integers to negative integer powers are not allowed, and b is ", *number, "; make a or b a float");
}

Scalar Elementwise::rounded_number() const {
  if (!is_float(compute) || number->isSymbolic()) return *number;
  if (compute == Dtype::F64) return number->toDouble();
  const float single =
      number->isFloatingPoint() ? static_cast<float>(number->toDouble()) : static_cast<float>(whole_value(*number));
  return !rounds_operands() ? single : common == at::kHalf ? float{c10::Half(single)} : float{c10::BFloat16(single)};
}

c10::Device Elementwise::device() const {
  const auto [a, b] = tensors;
  if (!a || !b) return (a ? a : b)->device();
  const bool b_decides = is_number(*a);
  TORCH_CHECK(b_decides || a->device() == b->device() || is_number(*b), function,
              ": Expected all tensors to be on the same device, but a is on ", a->device(), " and b on ", b->device());
  return (b_decides ? b : a)->device();
}

template <class Int>
Dims<Int> Elementwise::shape() const {
  const auto [a, b] = tensors;
  if (!a || !b) return Dims<Int>(sizes_of<Int>(a ? *a : *b));
  Dims<Int> sizes = broadcast<Int>(function, "a", sizes_of<Int>(*a), "b", sizes_of<Int>(*b));
  check_size<Int>(function, sizes);
  return sizes;
}

template <class Int>
Output<Int> Elementwise::output(c10::ArrayRef<Int> shape) const {
  if (std::ranges::count(summed, true)) return {reduced_sizes(shape, summed, keepdim), {}, dtype};
  return {Dims<Int>(shape), strides_like(shape, {tensors[0], tensors[1]}), dtype};
}

template <class Int>
Output<Int> Elementwise::gradient(int operand) const {
  const Tensor& input = *tensors[operand];
  return {Dims<Int>(sizes_of<Int>(input)), strides_like(sizes_of<Int>(input), {&input}), input.scalar_type()};
}

template <class Int>
Dims<Int> Elementwise::check_backward(const Tensor& grad, int64_t needs) const {
  check_real(function, "grad", grad);
  TORCH_CHECK(is_float(compute) && row.kind != Kind::Comparison, function, " has no gradient for these operands");
  TORCH_CHECK(needs >= 1 && needs <= 3 && !(needs & 1 && is_whole(tensors[0])) && !(needs & 2 && is_whole(tensors[1])),
              function, ": needs is ", needs,
              ", but must have bit 0 for a and bit 1 for b, where those are float tensors");
  Dims<Int> sizes = shape<Int>();
  const Dims<Int> expected = sums ? reduced_sizes<Int>(sizes, summed, keepdim) : sizes;
  TORCH_CHECK(std::ranges::equal(sizes_of<Int>(grad), expected,
                                 [](const Int& x, const Int& y) { return holds(c10::sym_eq(x, y)); }),
              function, ": grad has shape ", sizes_of<Int>(grad), ", but must have the result's, ",
              c10::ArrayRef<Int>(expected));
  return sizes;
}

#define TX_INSTANTIATE(Int)                                                \
  template Dims<Int> Elementwise::shape<Int>() const;                      \
  template Output<Int> Elementwise::output<Int>(c10::ArrayRef<Int>) const; \
  template Output<Int> Elementwise::gradient<Int>(int) const;              \
  template Dims<Int> Elementwise::check_backward<Int>(const Tensor&, int64_t) const;
TX_INSTANTIATE(int64_t)
TX_INSTANTIATE(SymInt)

}  // namespace torchext::ops
