#include <algorithm>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/internal/anomaly.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/view.hpp>

namespace xgrad::detail {
namespace {

thread_local constinit std::uint64_t last_order = 0;
thread_local constinit Node* nodes_to_destroy = nullptr;
thread_local constinit bool is_destroying = false;

/// A tensor as it is now. A later write may give the original another node, which could close a cycle.
SavedTensor save(const Tensor& x, bool is_output) {
  if (!x.defined()) return {};
  TensorImpl& original = impl(x);
  if (original.is_variable && !is_output) return {Access::ref(x), original.version(), false};
  auto alias = Ref<TensorImpl>::make(original.array);
  if (!is_output && original.tracked()) alias->node = original.node;
  return {std::move(alias), original.array.storage->version(), is_output};
}

[[gnu::noinline]] void check_forward(const char* name, const Tensor& output, TensorList inputs) {
  if (!has_nan(output)) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (has_nan(inputs[i])) return;
  }
  fail("{}: made a NaN in its result of shape {}, from inputs that had none", name, output.shape());
}

}  // namespace

bool has_nan(const Tensor& x) {
  const DetectAnomalyGuard unchecked(false);
  return x.defined() && x.is_floating_point() && x.isnan().any().item<bool>();
}

void fail_undefined(const char* op) {
  fail("{}: the tensor is undefined, as is Tensor(), an absent bias, or a grad() that no backward() has filled", op);
}

// A node's destructor drops its inputs. They wait in a list, so that a long chain does not overflow the stack.
void Node::destroy() noexcept {
  next_to_destroy_ = std::exchange(nodes_to_destroy, this);
  if (std::exchange(is_destroying, true)) return;
  while (nodes_to_destroy != nullptr) delete std::exchange(nodes_to_destroy, nodes_to_destroy->next_to_destroy_);
  is_destroying = false;
}

bool should_record(const char* name, const Tensor& output, TensorList inputs) {
  if (!is_floating_point(array(name, output).dtype)) return false;
  if (is_anomaly_enabled()) check_forward(name, output, inputs);
  if (!is_grad_enabled()) return false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && impl(inputs[i]).tracked()) return true;
  }
  return false;
}

Ref<Node> make_node(Ref<Node> node, const char* name, const Array& result, TensorList inputs) {
  node->name = name;
  node->dtype = result.dtype;
  node->shape = result.shape;
  node->inputs.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !impl(inputs[i]).tracked()) continue;
    TensorImpl& input = impl(inputs[i]);
    node->inputs[i] = Ref<Vertex>(input.node ? static_cast<Vertex*>(input.node.get()) : &input);
    // The input may come from another thread, whose count is ahead.
    last_order = std::max(last_order, node->inputs[i]->order);
  }
  node->order = ++last_order;
  if (journal != nullptr) journal->push_back(node);
  return node;
}

void attach(Ref<Node> node, const char* name, Tensor& output, TensorList inputs, TensorList saved) {
  const Array& result = array(output);
  node = make_node(std::move(node), name, result, inputs);
  Ref<TensorImpl> shown;
  bool is_an_input = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || array(inputs[i]).storage.get() != result.storage.get()) continue;
    shown = Access::ref(inputs[i]);
    is_an_input = is_an_input || inputs[i].is_same(output);
  }
  node->saves = saved.size() > 0;
  node->saved.reserve(saved.size());
  for (std::size_t i = 0; i < saved.size(); ++i) {
    node->saved.push_back(save(saved[i], !is_an_input && saved[i].is_same(output)));
  }
  // Whoever else holds the output must not see it join the graph.
  if (!impl(output).unique() || impl(output).view.base || impl(output).is_variable) output = make_tensor(result);
  impl(output).node = std::move(node);
  if (shown) mark_opaque_view(impl(output), *shown);
}

void replace_node(TensorImpl& tensor, Ref<Node> node) {
  if (tensor.node && tensor.hooks) {
    hooks_of(*tensor.node).retainer.reset();
    if (node) hooks_of(*node).retainer = tensor.hooks;
  } else {
    tensor.hooks.reset();
  }
  tensor.node = std::move(node);
}

}  // namespace xgrad::detail
