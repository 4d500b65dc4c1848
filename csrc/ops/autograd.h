#pragma once

// Note [Autograd]
// Every primitive's backward is another registered op, so one Node serves them all: it holds that op and its
// arguments. It is attached as torch's generated code does it, which is the only way that also works under
// torch.func, forward mode and compiled autograd.

#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/GradMode.h>

#include "ops/library.h"

namespace torchext::ops {

using Inputs = std::initializer_list<const Tensor*>;

inline bool wants_gradient(Inputs inputs) {
  return c10::GradMode::is_enabled() &&
         std::ranges::any_of(inputs, [](const Tensor* t) { return t && t->requires_grad(); });
}

inline bool has_tangent(Inputs inputs) {
  return std::ranges::any_of(inputs, [](const Tensor* t) { return t && t->_fw_grad(0).defined(); });
}

inline bool is_differentiable(const Tensor& t) { return t.is_floating_point() || t.is_complex(); }

inline MaybeTensor tangent(const Tensor* t) { return has_tangent({t}) ? MaybeTensor(t->_fw_grad(0)) : std::nullopt; }
inline MaybeTensor primal(const Tensor* t) { return !t ? MaybeTensor() : has_tangent({t}) ? t->_fw_primal(0) : *t; }
inline void set_tangent(const Tensor& result, const Tensor& value) { result._set_fw_grad(value, 0, false); }

template <class Op, class... Arguments>
auto below_autograd(const Op& op, c10::DispatchKeySet keys, Arguments&&... arguments) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  return op.redispatch(keys & c10::after_ADInplaceOrView_keyset, std::forward<Arguments>(arguments)...);
}

// Makes `backward(grad, arguments...)` the gradient of `result`, under a name with static storage. With several
// inputs, that op takes one more argument, with a bit for each gradient that is needed, and returns a list of those.
// An argument whose values it ignores, and which is like the result, may be named as `unread`: it is not saved, and
// the upstream takes its place.
void set_backward(const Tensor& result, Name name, Inputs inputs, const c10::OperatorHandle& backward,
                  torch::jit::Stack arguments, std::optional<size_t> unread = {});

template <class... Arguments>
torch::jit::Stack stack_of(Arguments&&... arguments) {
  torch::jit::Stack stack;
  stack.reserve(sizeof...(arguments));
  (stack.emplace_back(std::forward<Arguments>(arguments)), ...);
  return stack;
}

}  // namespace torchext::ops
