// The public elementwise ops. See Note [Wrappers and primitives].

#include <ATen/core/LegacyTypeDispatch.h>

#include <numeric>

#include "ops/elementwise.h"
#include "ops/library.h"
#include "ops/out.h"

namespace torchext::ops {
namespace {

struct Call {
  Name op;
  std::optional<ScalarType> dtype = {};
  MaybeTensor a = {}, b = {};
  std::optional<Scalar> number = {};
  at::OptionalIntArrayRef dims = std::nullopt;
  bool keepdim = false, mean = false;
  double scale = 1, shift = 0;

  void set(const Tensor& x, const Tensor& y) { a = x, b = y; }
  void set(const Tensor& x, const Scalar& y) { a = x, number = y; }
  void set(const Scalar& x, const Tensor& y) { number = x, b = y; }

  bool is_complex() const {
    return (a && a->is_complex()) || (b && b->is_complex()) || (number && number->isComplex()) ||
           (dtype && c10::isComplexType(*dtype));
  }

  // On CUDA, torch's autocast runs pow, exp, log and sums in float32. On the CPU it leaves them alone.
  void autocast() {
    if (!(a && a->is_cuda()) && !(b && b->is_cuda())) return;
    if (c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCUDA)) return;
    const ElementwiseOp& row = *find_elementwise(op);
    const bool powers =
        row.kind == Kind::Function || row.functor == FunctorId::Pow || row.functor == FunctorId::SquaredDifference;
    if (row.kind == Kind::Comparison || !(powers || dims)) return;
    for (MaybeTensor* t : {&a, &b}) {
      if (*t && c10::isReducedFloatingType((*t)->scalar_type())) *t = (*t)->to(at::kFloat);
    }
  }

  Tensor compute() const {
    if (!is_complex()) return elementwise(TX_ELEMENTWISE_ARGUMENTS);
    static const auto in_aten = find_op("_elementwise_complex").typed<Tensor(TX_ELEMENTWISE_PARAMETERS)>();
    return in_aten.call(TX_ELEMENTWISE_ARGUMENTS);
  }

  Tensor run() {
    autocast();
    return compute();
  }

  Tensor& run(Tensor& out) const {
    const std::array inputs = {present(a), present(b)};
    const Name function = find_elementwise(op)->function;
    if (is_complex()) {
      const Tensor result = compute();
      return fill_out(
          function, out, {Dims<SymInt>(result.sym_sizes()), {}, result.scalar_type()}, inputs,
          Overlap::SameTensorAllowed, [] { return false; }, [&] { return result; });
    }
    const Elementwise call(TX_ELEMENTWISE_ARGUMENTS);
    const auto write = [&] {
      if (!kernel_dtype(out.scalar_type())) return false;
      run_elementwise(call, out.sizes(), out);
      return true;
    };
    return fill_out(function, out, call.output<SymInt>(call.shape<SymInt>()), inputs, Overlap::SameTensorAllowed, write,
                    [&] { return compute(); });
  }
};

// Calls define<A, B>(overload, operands) for each way to mix tensors and numbers.
template <class Define>
void for_each_form(Define define) {
  define.template operator()<Tensor, Tensor>("", "Tensor a, Tensor b");
  define.template operator()<Tensor, Scalar>("Tensor_Scalar", "Tensor a, Scalar b");
  define.template operator()<Scalar, Tensor>("Scalar_Tensor", "Scalar a, Tensor b");
}

template <class... Option>
void define_binary(torch::Library& m, Name name, const std::string& options, Call (*start)(Name, Option...)) {
  for_each_form([&]<class A, class B>(const std::string& overload, const std::string& operands) {
    define_wrappers(
        m, std::string(name), overload, operands + options,
        [=](const A& a, const B& b, Option... option) {
          Call call = start(name, option...);
          call.set(a, b);
          return call.run();
        },
        [=](const A& a, const B& b, Option... option, Tensor& out) -> Tensor& {
          Call call = start(name, option...);
          call.set(a, b);
          return call.run(out);
        });
  });
}

Call without_options(Name name) { return {name}; }

Call with_dtype(Name name, std::optional<ScalarType> dtype) { return {name, dtype}; }

Call with_ties(Name name, Name ties) {
  if (ties == "split") return {name};
  TORCH_CHECK(ties == "first" || ties == "second", name, ": ties is '", ties,
              "', but must be 'split', 'first' or 'second'");
  return {find_elementwise(std::string(name) + "_" + std::string(ties))->name};
}

Call with_rounding(Name name, std::optional<Name> mode) {
  if (!mode) return {name};
  TORCH_CHECK(mode == "trunc" || mode == "floor", name,
              " expected rounding_mode to be one of None, 'trunc', or 'floor' but found '", *mode, "'");
  return {mode == "trunc" ? "div_trunc" : "div_floor"};
}

std::string binary_functions() {
  std::string names;
  for (const ElementwiseOp& row : kElementwiseOps) {
    if (is_binary_function(row)) names += (names.empty() ? "" : ", ") + std::string(row.name);
  }
  return names;
}

void define_reduction(torch::Library& m, const std::string& name, bool mean) {
  for_each_form([&]<class A, class B>(const std::string& overload, const std::string& operands) {
    define_wrapper(m,
                   name + (overload.empty() ? "" : "." + overload) + "(str op, " + operands +
                       ", int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                   [=](Name op, const A& a, const B& b, at::OptionalIntArrayRef dim, bool keepdim,
                       std::optional<ScalarType> dtype) {
                     const ElementwiseOp* row = find_elementwise(op);
                     TORCH_CHECK(row && is_binary_function(*row), name, ": op is '", op, "', but must be one of ",
                                 binary_functions());
                     Call call = {.op = op, .dtype = dtype, .keepdim = keepdim, .mean = mean};
                     call.set(a, b);
                     Dims<int64_t> all(std::max(call.a ? call.a->dim() : 0, call.b ? call.b->dim() : 0));
                     std::iota(all.begin(), all.end(), 0);
                     call.dims = dim.value_or(c10::IntArrayRef(all));
                     return call.run();
                   });
  });
}

Tensor power(const Tensor& x, const Scalar& exponent, double scale, double shift) {
  return Call{.op = "power", .a = x, .number = exponent, .scale = scale, .shift = shift}.run();
}

Tensor with_base(Name op, const Tensor& x, std::optional<double> base, double scale, double shift) {
  Call call = {.op = op, .a = x, .scale = scale, .shift = shift};
  if (base && *base != -1) call.number = *base;
  return call.run();
}

Tensor sum_to_shape(const Tensor& x, c10::SymIntArrayRef shape) {
  const auto sizes = x.sym_sizes();
  const int64_t leading = x.dim() - std::ssize(shape);
  const auto refusal = [&] {
    return c10::str("sum_to_shape: shape ", shape, " is not expandable to the shape of x, ", sizes,
                    "; it may have no more axes, and each size must match or be 1");
  };
  TORCH_CHECK(leading >= 0, refusal());
  Dims<int64_t> dims(leading);
  std::iota(dims.begin(), dims.end(), 0);
  for (int64_t d = leading; d < x.dim(); ++d) {
    if (is_one(shape[d - leading]) && !is_one(sizes[d])) {
      dims.push_back(d);
    } else {
      TORCH_CHECK(holds(shape[d - leading].sym_eq(sizes[d])), refusal());
    }
  }
  if (dims.empty() && x.dim() > 0) return x.clone();
  const bool stretched = std::ssize(dims) > leading;
  const Tensor sums = Call{.op = "sum", .a = x, .dims = c10::IntArrayRef(dims), .keepdim = stretched}.run();
  return stretched && leading ? sums.view_symint(shape) : sums;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  for (const ElementwiseOp& row : kElementwiseOps) {
    if (!is_binary_function(row)) continue;
    if (row.kind == Kind::Comparison) {
      define_binary(m, row.name, ", *, ScalarType? dtype=None", with_dtype);
    } else if (row.kind == Kind::Exact) {
      define_binary(m, row.name, ", *, str ties='split'", with_ties);
    } else if (row.functor == FunctorId::Divide) {
      define_binary(m, row.name, ", *, str? rounding_mode=None", with_rounding);
    } else {
      define_binary(m, row.name, "", without_options);
    }
  }
  define_reduction(m, "sum_of", false);
  define_reduction(m, "mean_of", true);
  define_wrapper(m, "sum_to_shape(Tensor x, SymInt[] shape) -> Tensor", sum_to_shape);
  define_wrapper(m, "power(Tensor x, Scalar exponent=1.0, float scale=1.0, float shift=0.0) -> Tensor", power);
  for (Name op : {"exp", "log"}) {
    define_wrapper(m, std::string(op) + "(Tensor x, float? base=None, float scale=1.0, float shift=0.0) -> Tensor",
                   [op](const Tensor& x, std::optional<double> base, double scale, double shift) {
                     return with_base(op, x, base, scale, shift);
                   });
  }
}

}  // namespace torchext::ops
