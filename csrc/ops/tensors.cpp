#include "ops/tensors.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/util/safe_numerics.h>

#include <numeric>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace torchext::ops {
namespace {

// Page faults cost a fresh, large output more than its kernel does; huge pages take one fault in 512.
void advise_huge_pages([[maybe_unused]] const at::TensorBase& t) {
#ifdef __linux__
  constexpr uintptr_t kWorthwhile = 4 << 20;
  if (t.nbytes() < kWorthwhile) return;
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  const auto start = reinterpret_cast<uintptr_t>(t.const_data_ptr());
  madvise(reinterpret_cast<void*>(start - start % page), t.nbytes() + start % page, MADV_HUGEPAGE);
#endif
}

}  // namespace

bool same_shape(c10::SymIntArrayRef a, c10::SymIntArrayRef b) {
  return std::ranges::equal(a, b, [](const SymInt& x, const SymInt& y) { return holds(x.sym_eq(y)); });
}

Tensor allocate(const Output<int64_t>& output, c10::Device device) {
  if (!device.is_cpu()) {
    const auto options = at::dtype(output.dtype).device(device);
    return output.strides.empty() ? at::empty(output.sizes, options)
                                  : at::empty_strided(output.sizes, output.strides, options);
  }
  Tensor result = output.strides.empty() ? at::detail::empty_cpu(output.sizes, output.dtype)
                                         : at::detail::empty_strided_cpu(output.sizes, output.strides, output.dtype);
  advise_huge_pages(result);
  return result;
}

Tensor allocate(const Output<SymInt>& output, c10::Device device) {
  if (device.is_meta()) {
    const auto options = at::dtype(output.dtype).device(device);
    return output.strides.empty() ? at::empty_symint(output.sizes, options)
                                  : at::empty_strided_symint(output.sizes, output.strides, options);
  }
  const auto concrete = [](const Dims<SymInt>& dims) { return Dims<int64_t>(C10_AS_INTARRAYREF_SLOW(dims)); };
  return allocate(Output<int64_t>{concrete(output.sizes), concrete(output.strides), output.dtype}, device);
}

std::optional<Dtype> kernel_dtype(ScalarType dtype) {
  switch (dtype) {
    case ScalarType::Bool: return Dtype::Bool;
    case ScalarType::Byte: return Dtype::U8;
    case ScalarType::Char: return Dtype::I8;
    case ScalarType::UInt16: return Dtype::U16;
    case ScalarType::Short: return Dtype::I16;
    case ScalarType::UInt32: return Dtype::U32;
    case ScalarType::Int: return Dtype::I32;
    case ScalarType::UInt64: return Dtype::U64;
    case ScalarType::Long: return Dtype::I64;
    case ScalarType::Half: return Dtype::F16;
    case ScalarType::BFloat16: return Dtype::BF16;
    case ScalarType::Float: return Dtype::F32;
    case ScalarType::Double: return Dtype::F64;
    default: return std::nullopt;
  }
}

void check_dense(Name function, Name argument, const Tensor& t) {
  TORCH_CHECK(t.layout() == at::kStrided && !t.is_nested() && !t.is_quantized(), function, ": ", argument,
              " must be an ordinary dense tensor, but it is ",
              t.is_nested()      ? "nested"
              : t.is_quantized() ? "quantized"
                                 : c10::str(t.layout()));
}

void check_real(Name function, Name argument, const Tensor& t) {
  check_dense(function, argument, t);
  TORCH_CHECK_NOT_IMPLEMENTED(kernel_dtype(t.scalar_type()), function, ": ", argument, " has dtype ", t.scalar_type(),
                              "; expected bool, an integer, float16, bfloat16, float32 or float64");
}

template <class Int>
void check_size(Name function, c10::ArrayRef<Int> sizes) {
  uint64_t count = 1;
  bool overflows = false;
  for (const Int& size : sizes) {
    const int64_t known_size = SymInt(size).maybe_as_int().value_or(1);
    if (known_size == 0) return;
    overflows |= c10::mul_overflows(count, static_cast<uint64_t>(known_size), &count);
  }
  TORCH_CHECK(!overflows && count <= INT64_MAX, function, ": the size of shape ", sizes,
              " overflows 64 bits; it must hold fewer than 2^63 elements");
}

template <class Int>
Dims<Int> broadcast(Name function, Name first, c10::ArrayRef<Int> a, Name second, c10::ArrayRef<Int> b) {
  const auto [longer, shorter] = a.size() >= b.size() ? std::pair(a, b) : std::pair(b, a);
  Dims<Int> result(longer.begin(), longer.end());
  for (size_t d = 0; d < shorter.size(); ++d) {
    Int& size = result[longer.size() - shorter.size() + d];
    if (is_one(size)) {
      size = shorter[d];
    } else {
      TORCH_CHECK(is_one(shorter[d]) || holds(c10::sym_eq(size, shorter[d])), function, ": ", first, " of shape ", a,
                  " and ", second, " of shape ", b, " do not broadcast: at axis ",
                  static_cast<int64_t>(d - shorter.size()), " the sizes must match, or one must be 1");
    }
  }
  return result;
}

template <class Int>
Dims<Int> strides_like(c10::ArrayRef<Int> sizes, std::initializer_list<const Tensor*> operands) {
  if (std::ranges::all_of(operands, [](const Tensor* t) { return !t || t->is_contiguous_or_false(); })) return {};
  const int64_t rank = sizes.size();
  // Positive if axis x belongs outside axis y, negative if inside, and 0 if no operand says.
  const auto compare = [&](int64_t x, int64_t y) {
    for (const Tensor* t : operands) {
      if (!t || std::min(x, y) < rank - t->dim()) continue;
      const auto stride = [&](int64_t axis) {
        const int64_t own = axis - (rank - t->dim());
        return is_one(sizes_of<Int>(*t)[own]) && !is_one(sizes[axis]) ? Int(0) : strides_of<Int>(*t)[own];
      };
      const Int along_x = stride(x), along_y = stride(y);
      if (known(c10::sym_eq(along_x, Int(0))) || known(c10::sym_eq(along_y, Int(0)))) continue;
      if (known(c10::sym_lt(along_x, along_y))) return -1;
      if (known(c10::sym_gt(along_x, along_y)) || known(c10::sym_gt(sizes[x], sizes[y]))) return 1;
    }
    return 0;
  };
  Dims<int64_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  for (int64_t next = 1; next < rank; ++next) {
    for (int64_t place = next, d = next - 1; d >= 0; --d) {
      const int verdict = compare(order[d], order[place]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[d], order[std::exchange(place, d)]);
    }
  }
  Dims<Int> strides(rank);
  Int stride = 1;
  for (int64_t axis : order) strides[axis] = std::exchange(stride, stride * sizes[axis]);
  return strides;
}

template void check_size(Name, c10::IntArrayRef);
template void check_size(Name, c10::SymIntArrayRef);
template Dims<int64_t> broadcast(Name, Name, c10::IntArrayRef, Name, c10::IntArrayRef);
template Dims<SymInt> broadcast(Name, Name, c10::SymIntArrayRef, Name, c10::SymIntArrayRef);
template Dims<int64_t> strides_like(c10::IntArrayRef, std::initializer_list<const Tensor*>);
template Dims<SymInt> strides_like(c10::SymIntArrayRef, std::initializer_list<const Tensor*>);

int64_t wrap_axis(Name function, Name argument, int64_t axis, int64_t rank) {
  TORCH_CHECK_INDEX(-rank <= axis && axis < rank, function, ": ", argument, " ", axis,
                    " is out of range; expected one in [", -rank, ", ", rank - 1, "]");
  return axis < 0 ? axis + rank : axis;
}

AxisFlags axis_flags(Name function, c10::IntArrayRef dims, int64_t rank) {
  // As in torch, a 0-dim tensor has an axis 0 to sum over.
  AxisFlags flags(std::max<int64_t>(rank, 1), false);
  for (int64_t dim : dims) {
    TORCH_CHECK(!std::exchange(flags[wrap_axis(function, "dim", dim, flags.size())], true), function, ": dim ", dims,
                " names an axis multiple times; each may appear once");
  }
  flags.resize(rank);
  return flags;
}

Operand operand_of(const Tensor& t) {
  return {static_cast<char*>(const_cast<void*>(t.const_data_ptr())), kernel_dtype(t.scalar_type()).value_or(Dtype::U8)};
}

Dims<int64_t> loop_strides(const Tensor& t, int64_t rank, const AxisFlags* dropped) {
  const auto sizes = t.sizes(), strides = t.strides();
  const int64_t element_size = t.element_size();
  Dims<int64_t> result(rank, 0);
  for (int64_t d = rank - 1, own = sizes.size() - 1; own >= 0; --d) {
    if (dropped && (*dropped)[d]) continue;
    if (sizes[own] != 1) result[d] = strides[own] * element_size;
    --own;
  }
  return result;
}

PlanBuilder::PlanBuilder(Plan& plan, c10::IntArrayRef shape) : plan_(plan), shape_(shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) plan.add({*size, {}});
}

void PlanBuilder::attach(int slot, c10::IntArrayRef byte_strides) {
  for (int64_t d = shape_.size() - 1, axis = 0; d >= 0; --d) {
    if (shape_[d] != 1) plan_.axes[axis++].stride[slot] = byte_strides[d];
  }
}

}  // namespace torchext::ops
