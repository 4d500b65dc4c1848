#include "ops/out.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <c10/core/GradMode.h>

#include "ops/backend.h"

namespace torchext::ops {
namespace {

bool is_reachable(const Tensor& t) {
  return has_kernels(t.device()) && !at::isTensorSubclassLike(t) && !t.is_neg() && !t.is_conj() &&
         !t._is_zerotensor() && !t.key_set().has(c10::DispatchKey::Functionalize);
}

void check_no_gradient(Name function, const Tensor& t) {
  TORCH_CHECK(!(c10::GradMode::is_enabled() && t.requires_grad()), function,
              ": out= does not support automatic differentiation, but one of the arguments requires grad");
  TORCH_CHECK_NOT_IMPLEMENTED(!t._fw_grad(0).defined(), function, ": out= does not support forward AD");
}

}  // namespace

Tensor& fill_out(Name function, Tensor& out, const Output<SymInt>& expected, c10::ArrayRef<const Tensor*> inputs,
                 Overlap overlap, c10::function_ref<bool()> write, c10::function_ref<Tensor()> compute) {
  check_dense(function, "out", out);
  check_no_gradient(function, out);
  TORCH_CHECK(c10::canCast(expected.dtype, out.scalar_type()), function, ": result type ", expected.dtype,
              " can't be cast to the dtype of out, ", out.scalar_type());
  bool reachable = is_reachable(out);
  for (const Tensor* input : inputs) {
    if (!input) continue;
    // As in torch, a comparison takes operands that require grad.
    if (c10::isFloatingType(expected.dtype) || c10::isComplexType(expected.dtype)) check_no_gradient(function, *input);
    TORCH_CHECK(input->device() == out.device() || is_number(*input), function, ": out is on ", out.device(),
                ", but must be on the input's device, ", input->device());
    reachable &= is_reachable(*input);
  }

  if (known(out.sym_numel().sym_eq(0))) {
    out.resize__symint(expected.sizes);
    if (!expected.strides.empty()) out.as_strided__symint(expected.sizes, expected.strides);
  }
  TORCH_CHECK(same_shape(out.sym_sizes(), expected.sizes), function, ": out has shape ", out.sym_sizes(),
              ", but must be empty or have the result's shape, ", c10::SymIntArrayRef(expected.sizes));
  if (out.unsafeGetTensorImpl()->has_symbolic_sizes_strides() || !out.has_storage() ||
      out.key_set().has(c10::DispatchKey::Python)) {
    return out.copy_(compute());
  }

  TORCH_CHECK(at::has_internal_overlap(out) != at::MemOverlap::Yes, function,
              ": more than one element of out refers to a single memory location; pass a tensor that is not expanded");
  for (const Tensor* input : inputs) {
    if (!input || !input->has_storage() || !input->is_alias_of(out)) continue;
    const auto status = at::get_overlap_status(out, *input);
    const bool in_place = status == at::MemOverlapStatus::Full && overlap == Overlap::SameTensorAllowed;
    TORCH_CHECK(in_place || status == at::MemOverlapStatus::No || status == at::MemOverlapStatus::TooHard, function,
                ": out overlaps an input: some elements of both refer to a single memory location; clone one of them");
    reachable &= status != at::MemOverlapStatus::TooHard;
  }
  if (reachable) {
    out.unsafeGetTensorImpl()->bump_version();
    out.mutable_data_ptr();  // gives a lazy clone its own memory
    if (write()) return out;
  }
  return out.copy_(compute());
}

}  // namespace torchext::ops
