#pragma once

// From tensors to the terms of core/, and back.

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <span>

#include "core/map_job.h"

namespace torchext::ops {

using at::Tensor;
using c10::Scalar;
using c10::ScalarType;
using c10::SymInt;
using MaybeTensor = std::optional<Tensor>;
using Name = std::string_view;

// Shape logic is written once, for Int = int64_t in kernels and SymInt in Meta kernels.
template <class Int>
using Dims = c10::SmallVector<Int, 6>;
using AxisFlags = c10::SmallVector<bool, 8>;

template <class Int>
c10::ArrayRef<Int> sizes_of(const Tensor& t) {
  if constexpr (std::is_same_v<Int, SymInt>) {
    return t.sym_sizes();
  } else {
    return t.sizes();
  }
}

template <class Int>
c10::ArrayRef<Int> strides_of(const Tensor& t) {
  if constexpr (std::is_same_v<Int, SymInt>) {
    return t.sym_strides();
  } else {
    return t.strides();
  }
}

// False where it depends on a tensor's data.
inline bool known(bool condition) { return condition; }
inline bool known(const c10::SymBool& condition) { return condition.guard_or_false(__FILE__, __LINE__); }

// True, with a check at run time, where it depends on a tensor's data.
inline bool holds(bool condition) { return condition; }
inline bool holds(const c10::SymBool& condition) { return condition.expect_true(__FILE__, __LINE__); }

template <class Int>
bool is_one(const Int& size) {
  return known(c10::sym_eq(size, Int(1)));
}

bool same_shape(c10::SymIntArrayRef a, c10::SymIntArrayRef b);

// A tensor that is yet to be allocated.
template <class Int>
struct Output {
  Dims<Int> sizes;
  Dims<Int> strides;  // empty if contiguous
  ScalarType dtype;
};

Tensor allocate(const Output<int64_t>& output, c10::Device device);
Tensor allocate(const Output<SymInt>& output, c10::Device device);

inline const Tensor* present(const MaybeTensor& t) { return t && t->defined() ? &*t : nullptr; }

// As in torch, such a tensor mixes with those of any device.
inline bool is_number(const Tensor& t) { return t.is_cpu() && t.dim() == 0; }

std::optional<Dtype> kernel_dtype(ScalarType dtype);

// Raises unless the tensor is dense, and of a dtype that kernels read.
void check_real(Name function, Name argument, const Tensor& t);
void check_dense(Name function, Name argument, const Tensor& t);

// Raises if the sizes hold more elements than 64 bits count.
template <class Int>
void check_size(Name function, c10::ArrayRef<Int> sizes);

template <class Int>
Dims<Int> broadcast(Name function, Name first, c10::ArrayRef<Int> a, Name second, c10::ArrayRef<Int> b);

// Dense strides in the operands' order of axes, as torch's elementwise ops choose them.
template <class Int>
Dims<Int> strides_like(c10::ArrayRef<Int> sizes, std::initializer_list<const Tensor*> operands);

int64_t wrap_axis(Name function, Name argument, int64_t axis, int64_t rank);
AxisFlags axis_flags(Name function, c10::IntArrayRef dims, int64_t rank);

template <class Int>
Dims<Int> reduced_sizes(c10::ArrayRef<Int> sizes, const AxisFlags& summed, bool keepdim) {
  Dims<Int> result;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!summed[d] || keepdim) result.push_back(summed[d] ? Int(1) : sizes[d]);
  }
  return result;
}

Operand operand_of(const Tensor& t);

// Of a dense CPU tensor. clang and gcc give `const_data_ptr<T>` different symbols, so that would not link.
template <class T>
std::span<const T> elements_of(const Tensor& t) {
  return {static_cast<const T*>(t.const_data_ptr()), static_cast<size_t>(t.numel())};
}

// A tensor's strides in bytes along a loop's axes: 0 where it is broadcast. `dropped` marks axes that it lacks;
// without it, the tensor is aligned at the right.
Dims<int64_t> loop_strides(const Tensor& t, int64_t rank, const AxisFlags* dropped = nullptr);

// Builds a plan from a shape and one tensor for each slot in use.
class PlanBuilder {
 public:
  PlanBuilder(Plan& plan, c10::IntArrayRef shape);
  void attach(int slot, c10::IntArrayRef byte_strides);

 private:
  Plan& plan_;
  c10::IntArrayRef shape_;
};

}  // namespace torchext::ops
