#include "ops/autograd.h"

#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include "ops/torch_versions.h"

namespace torchext::ops {
namespace {

using torch::autograd::SavedVariable;
using torch::autograd::variable_list;
using torch::jit::Stack;

variable_list run_backward(const c10::OperatorHandle& op, const Tensor& grad, Stack stack, size_t inputs, int64_t needs,
                           std::optional<size_t> unread) {
  variable_list gradients(inputs);
  if (!grad.defined() || !needs) return gradients;
  stack.insert(stack.begin(), grad.layout() == at::kStrided ? grad : grad.to_dense());
  if (unread) stack[1 + *unread] = stack[0];
  if (inputs > 1) stack.emplace_back(needs);
  op.callBoxed(stack);
  if (inputs == 1) return {std::move(stack[0]).toTensor()};
  const auto results = std::move(stack[0]).toTensorList();
  for (size_t i = 0, next = 0; i < inputs; ++i) {
    if (needs >> i & 1) gradients[i] = results[next++];
  }
  return gradients;
}

// See Note [Autograd].
class Backward final : public torch::autograd::Node {
 public:
  Backward(Name name, const c10::OperatorHandle& op, Stack arguments, std::optional<size_t> unread)
      : name_(name), op_(op), arguments_(std::move(arguments)), unread_(unread) {
    if (unread) arguments_[*unread] = {};
  }

  // Saved-tensor hooks may run here, so the edges must be set first.
  void save_tensors() {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (arguments_[i].isTensor()) saved_.emplace_back(i, SavedVariable(std::move(arguments_[i]).toTensor(), false));
    }
  }

  std::string name() const override { return std::string(name_); }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (auto& [position, variable] : saved_) variable.reset_data();
  }

  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& key) const override {
    key.collect(op_.operator_name().name);
    key.collect(unread_.has_value());
    for (const auto& [position, variable] : saved_) key.collect(variable, false);
    // Numbers count as nested, so that they are constants of the graph, as the options of built-in ops are.
    for (const c10::IValue& argument : arguments_) key.collect(argument, true);
  }

  variable_list apply_with_saved(const variable_list& grads,
                                 torch::dynamo::autograd::SwapSavedVariables& swap) override {
    namespace compiled = torch::dynamo::autograd;
    for (auto& [position, variable] : saved_) swap.before(variable);
    const Stack arguments = unpack();
    std::vector<at::TypePtr> schema;
    for (const c10::IValue& argument : arguments)
      schema.push_back(argument.isTensor() ? at::TensorType::get() : argument.type());
    const auto functional = [op = op_, inputs = num_outputs(), needs = needs(), unread = unread_](
                                const variable_list& upstream, const Stack& stack) {
      return run_backward(op, upstream[0], stack, inputs, needs, unread);
    };
    const auto& compiler = compiled::getPyCompilerInterface();
    const std::string bound = compiler->bind_function(swap.get_py_compiler(), name(), functional, schema, true, true);
    const auto metadata = compiled::IValuePacker<std::vector<std::optional<torch::autograd::InputMetadata>>>::pack(
        compiled::get_input_metadata(next_edges()));
    variable_list results =
        compiler->call_function(swap.get_py_compiler(), "apply_functional", bound, grads, arguments, metadata);
    for (auto& [position, variable] : saved_) swap.after(variable);
    return results;
  }

 private:
  variable_list apply(variable_list&& grads) override {
    const std::lock_guard lock(mutex_);
    return run_backward(op_, grads[0], unpack(), num_outputs(), needs(), unread_);
  }

  Stack unpack() const {
    Stack stack;
    stack.reserve(arguments_.size() + 2);
    stack = arguments_;
    for (const auto& [position, variable] : saved_) stack[position] = variable.unpack();
    return stack;
  }

  int64_t needs() const {
    int64_t mask = 0;
    for (size_t i = 0; i < num_outputs(); ++i) mask |= int64_t{task_should_compute_output(i)} << i;
    return mask;
  }

  Name name_;
  c10::OperatorHandle op_;
  Stack arguments_;
  std::optional<size_t> unread_;
  c10::SmallVector<std::pair<size_t, SavedVariable>, 2> saved_;
};

}  // namespace

void set_backward(const Tensor& result, Name name, Inputs inputs, const c10::OperatorHandle& backward, Stack arguments,
                  std::optional<size_t> unread) {
  torch::autograd::edge_list edges;
  edges.reserve(inputs.size());
  for (const Tensor* input : inputs)
    edges.push_back(input ? torch::autograd::impl::gradient_edge(*input) : torch::autograd::Edge());
  const auto node = make_node<Backward>(name, backward, std::move(arguments), unread);
  node->set_next_edges(std::move(edges));
  node->save_tensors();
  torch::autograd::set_history(result, node);
  announce_node(node);
}

}  // namespace torchext::ops
