#pragma once

// Everything that differs between the supported releases of torch.

#include <torch/csrc/autograd/function.h>
#include <torch/version.h>

#define TX_TORCH_AT_LEAST(minor) (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= (minor))

namespace torchext::ops {

template <class NodeType, class... Arguments>
auto make_node(Arguments&&... arguments) {
#if TX_TORCH_AT_LEAST(13)
  return c10::make_intrusive<NodeType>(std::forward<Arguments>(arguments)...);
#else
  return std::shared_ptr<NodeType>(new NodeType(std::forward<Arguments>(arguments)...), torch::autograd::deleteNode);
#endif
}

// For a node that is complete and attached.
template <class NodePointer>
void announce_node([[maybe_unused]] const NodePointer& node) {
#if TX_TORCH_AT_LEAST(14)
  torch::autograd::fire_node_creation_hooks(node);
#endif
}

}  // namespace torchext::ops
