#pragma once

// Note [Wrappers and primitives]
// Public ops are composite wrappers, which check what is theirs alone and call one of a few private primitives. Only
// primitives have kernels, and rules for autograd, vmap, export and sharding. Each has one `describe` function, which
// checks its arguments and gives its output's shape, for the real kernel, the Meta kernel and the ATen reference.

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <string>

#include "ops/backend.h"
#include "ops/tensors.h"

namespace torchext::ops {

inline c10::OperatorHandle find_op(const std::string& name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(("torchext::" + name).c_str(), "");
}

inline std::string name_in(const std::string& schema) { return schema.substr(0, schema.find('(')); }

// Without the other keys, vmap would loop over the samples, batched gradients would fail, and so would `out=` under
// torch.func.functionalize.
template <class Function>
void define_wrapper(torch::Library& m, const std::string& schema, const Function& function) {
  m.def(schema.c_str(), {at::Tag::pt2_compliant_tag});
  for (auto key : {c10::DispatchKey::CompositeImplicitAutograd, c10::DispatchKey::FuncTorchBatchedDecomposition,
                   c10::DispatchKey::Batched, c10::DispatchKey::Functionalize}) {
    m.impl(name_in(schema).c_str(), torch::dispatch(key, std::decay_t<Function>(function)));
  }
}

// Defines `name.overload(arguments) -> Tensor` and its twin with `out`.
template <class Function, class OutFunction>
void define_wrappers(torch::Library& m, const std::string& name, const std::string& overload,
                     const std::string& arguments, const Function& function, const OutFunction& out_function) {
  const std::string keyword = arguments.find('*') == std::string::npos ? ", *" : "";
  define_wrapper(m, name + (overload.empty() ? "" : "." + overload) + "(" + arguments + ") -> Tensor", function);
  define_wrapper(m,
                 name + "." + (overload.empty() ? "" : overload + "_") + "out(" + arguments + keyword +
                     ", Tensor(a!) out) -> Tensor(a!)",
                 out_function);
}

template <class Kernel, class MetaKernel, class AutogradKernel>
void define_primitive(torch::Library& m, const std::string& schema, Kernel kernel, MetaKernel meta,
                      AutogradKernel autograd) {
  const std::string name = name_in(schema);
  // Kernels take any strides, so Inductor need not copy their inputs into eager's.
  m.def(schema.c_str(), {at::Tag::pt2_compliant_tag, at::Tag::flexible_layout});
  m.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CPU, Kernel(kernel)));
  if (kCudaDrivers) m.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CUDA, Kernel(kernel)));
  m.impl(name.c_str(), torch::dispatch(c10::DispatchKey::Meta, std::move(meta)));
  m.impl(name.c_str(), torch::dispatch(c10::DispatchKey::Autograd, std::move(autograd)));
}

inline torch::CppFunction not_differentiable() { return torch::CppFunction::makeFallthrough(); }

}  // namespace torchext::ops
