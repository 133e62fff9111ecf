// The backward pass. Nodes run from the latest to the earliest, which is an order in which each has its whole gradient.

#include <algorithm>
#include <bit>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/internal/anomaly.hpp>
#include <xgrad/autograd/internal/evaluation.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/recording.hpp>
#include <xgrad/autograd/internal/sparse.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

namespace xgrad {
namespace detail {
namespace {

bool is_leaf(const Vertex& vertex) { return vertex.order == 0; }
const Shape& shape_of(const Vertex& vertex) {
  return is_leaf(vertex) ? static_cast<const TensorImpl&>(vertex).array.shape : static_cast<const Node&>(vertex).shape;
}
DType dtype_at(const Vertex& vertex) {
  return is_leaf(vertex) ? static_cast<const TensorImpl&>(vertex).array.dtype : static_cast<const Node&>(vertex).dtype;
}

/// Where a tensor stands in the graph. `role` names it in an error.
Ref<Vertex> vertex_of(const char* op, const char* role, const Tensor& x) {
  array(op, x);
  if (session != nullptr) session->differentiates = true;
  TensorImpl& self = impl(x);
  if (!self.tracked()) fail("{}: {} of shape {} does not require a gradient", op, role, x.shape());
  return Ref<Vertex>(self.node ? static_cast<Vertex*>(self.node.get()) : &self);
}

void add_into(const Array& total, const Array& term) {
  if (used_rows(term) != nullptr && term.dtype == total.dtype) return kernels::add_table(total, term);
  kernels::apply(Op::add, total.dtype, total, {total, term});
}

/// The gradient as a tensor that shares its memory with no other.
Tensor owned(Tensor gradient) { return is_exclusive(gradient) ? std::move(gradient) : gradient.clone(); }

void warn_of_cycle() {
  static constinit std::atomic<bool> has_warned{false};
  if (has_warned.exchange(true)) return;
  warn(
      "backward with create_graph leaves a leaf and its gradient holding each other, so neither is freed until the "
      "gradient is dropped. Use xgrad::grad() instead, or call zero_grad() or set_grad({}) when you are done.");
}

/// The actions that hooks have asked for during this thread's innermost pass.
class FinalCallbacks {
 public:
  FinalCallbacks() : outer_(std::exchange(current, this)) {}
  FinalCallbacks(const FinalCallbacks&) = delete;
  FinalCallbacks& operator=(const FinalCallbacks&) = delete;
  ~FinalCallbacks() { current = outer_; }

  static inline thread_local constinit FinalCallbacks* current = nullptr;
  std::vector<std::pair<const void*, std::function<void()>>> actions;

 private:
  FinalCallbacks* outer_;
};

}  // namespace

void after_backward(const void* key, std::function<void()> action) {
  auto& actions = FinalCallbacks::current->actions;
  if (std::none_of(actions.begin(), actions.end(), [key](const auto& entry) { return entry.first == key; })) {
    actions.emplace_back(key, std::move(action));
  }
}

class Engine {
 public:
  Engine(const char* op, bool create_graph, std::optional<bool> retain_graph)
      : op_(op), keeps_graph_(retain_graph.value_or(create_graph)), grad_mode_(create_graph), table_(64, none) {
    slots_.reserve(16);
    queue_.reserve(16);
    free_slots_.reserve(16);
  }

  /// Limits the pass to the paths from `roots` to `targets`, whose gradients are kept for `result`.
  void restrict_to(const PoolVector<Ref<Vertex>>& roots, const PoolVector<Ref<Vertex>>& targets) {
    has_targets_ = true;
    std::uint64_t earliest = UINT64_MAX;
    for (const auto& target : targets) {
      Slot& slot = slot_of(*target);
      slot.is_target = slot.is_wanted = true;
      earliest = std::min(earliest, target->order);
    }
    for (const auto& root : roots) slot_of(*root);
    PoolVector<Node*> nodes;
    for (std::size_t i = 0; i < slots_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
      if (slots_[i].vertex->order <= earliest) continue;
      nodes.push_back(static_cast<Node*>(slots_[i].vertex));
      for (const auto& input : nodes.back()->inputs) {
        if (input) slot_of(*input);
      }
    }
    std::sort(nodes.begin(), nodes.end(), [](const Node* a, const Node* b) { return a->order < b->order; });
    for (Node* node : nodes) {
      const bool leads_on = needs_any(*node);
      slot_of(*node).is_wanted |= leads_on;
    }
  }

  void seed(Vertex& root, const Tensor& gradient) {
    const Shape& shape = shape_of(root);
    if (gradient.defined()) {
      if (gradient.shape() != shape) {
        fail("{}: the gradient has shape {}, but the output has shape {}", op_, gradient.shape(), shape);
      }
      return add(root, gradient.to(dtype_at(root)));
    }
    if (shape.numel() != 1) {
      fail("{}: the output has shape {}, so it needs a gradient: only one element goes without", op_, shape);
    }
    Tensor one = make_tensor(shape, dtype_at(root));
    fill(array(one), 1);
    add(root, std::move(one));
  }

  void run() {
    run_nodes();
    finish_leaves();
  }

  void run_nodes() {
    while (!queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end());
      const std::uint32_t index = queue_.back().second;
      queue_.pop_back();
      run_node(index);
      // Nothing will ask for it again. With its slot reused, the table of a long chain stays in the cache.
      if (has_targets_) continue;
      slots_[index].vertex = nullptr;
      free_slots_.push_back(index);
    }
  }

  /// In place of `finish_leaves`: gives up the leaves' gradients, each in memory of its own.
  LeafGradients take_leaves() {
    LeafGradients gradients;
    for (Slot& slot : slots_) {
      if (!slot.gradient.defined()) continue;
      const Tensor leaf = Access::wrap(Ref<TensorImpl>(static_cast<TensorImpl*>(slot.vertex)));
      gradients.push_back({leaf, owned(std::exchange(slot.gradient, {}))});
    }
    return gradients;
  }

  void finish_leaves() {
    for (Slot& slot : slots_) {
      if (slot.gradient.defined() && is_leaf(*slot.vertex) && slot.is_wanted == has_targets_) {
        run_hooks(*slot.vertex, slot.gradient);
      }
    }
    // A hook may have converted the model.
    for (Slot& slot : slots_) {
      if (slot.gradient.defined() && slot.gradient.dtype() != dtype_at(*slot.vertex)) {
        slot.gradient = slot.gradient.to(dtype_at(*slot.vertex));
      }
    }
  }

  /// Adds the gradients to the tensors' own. All that can fail comes before the first change.
  void commit() {
    const std::lock_guard lock(mutex_of(Shared::gradients));
    const auto for_each_home = [this](const auto& action) {
      for (Slot& slot : slots_) {
        if (!slot.gradient.defined() || !is_leaf(*slot.vertex)) continue;
        auto& leaf = static_cast<TensorImpl&>(*slot.vertex);
        if (leaf.is_variable) action(leaf.grad, slot.gradient);
      }
      for (auto& [hooks, gradient] : retained_) action(Access::ref(hooks->retained), gradient);
    };
    const auto adds_in_place = [](const Ref<TensorImpl>& home) {
      return home && !is_grad_enabled() && !home->tracked() && home->array.storage->read_only == ReadOnly::no &&
             !overlaps_itself(home->array);
    };
    for_each_home([&](const Ref<TensorImpl>& home, Tensor& gradient) {
      gradient = !home || adds_in_place(home) ? owned(std::move(gradient)) : Access::wrap(home) + gradient;
    });
    for_each_home([&](Ref<TensorImpl>& home, Tensor& gradient) {
      if (adds_in_place(home)) {
        add_into(home->array, array(gradient));
      } else {
        if (impl(gradient).node) warn_of_cycle();
        home = std::move(Access::ref(gradient));
      }
    });
  }

  /// A target's gradient, in memory of its own, or an undefined tensor.
  Tensor result(Vertex& target) {
    Tensor& gradient = slot_of(target).gradient;
    if (gradient.defined() && !gradient.requires_grad()) gradient = owned(std::move(gradient));
    return gradient;
  }

  // What a formula can do, through `Backward`.

  static Engine& of(const Backward& pass) { return pass.engine_; }
  static Node& node_of(const Backward& pass) { return pass.node_; }

  static Tensor& gradient_of(Backward& pass) { return pass.grad_; }

  static Vertex* input(const Node& node, std::size_t index) {
    if (index >= node.inputs.size()) {
      fail("{}: its backward names input {}, but it has {} inputs", node.name, index, node.inputs.size());
    }
    return node.inputs[index].get();
  }

  bool may_bypass_views_of(const Vertex* base) const {
    return base != nullptr && !has_targets_ && !base->has_hooked_views;
  }

  bool wants(Vertex* vertex) { return vertex != nullptr && (!has_targets_ || slot_of(*vertex).is_wanted); }

  bool has_gradient(Vertex& vertex) { return slot_of(vertex).gradient.defined(); }

  void add(Vertex& vertex, Tensor gradient) {
    Tensor& total = open(vertex);
    if (!total.defined()) {
      total = std::move(gradient);
      return;
    }
    if (!is_grad_enabled() && !is_exclusive(total)) std::swap(total, gradient);
    if (!is_grad_enabled() && is_exclusive(total)) {
      add_into(array(total), array(gradient));
    } else {
      total = total + gradient;
    }
  }

  /// The rule: a formula works in the dtypes of its forward pass, and only the engine knows a leaf's present one.
  GradientTarget target(const Node& node, std::size_t index) {
    Vertex& vertex = *input(node, index);
    if (dtype_at(vertex) != node.dtype) {
      return {to_convert_.emplace_back(index, make_tensor(shape_of(vertex), node.dtype)).second, true};
    }
    Tensor& total = open(vertex);
    const bool fresh = !total.defined();
    total = fresh ? make_tensor(shape_of(vertex), dtype_at(vertex)) : owned(std::move(total));
    if (total.dtype() != node.dtype) total = total.to(node.dtype);
    return {total, fresh};
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  /// What this pass knows of a vertex. It is not in the vertex, so that threads can run passes over one graph.
  struct Slot {
    Vertex* vertex;
    Tensor gradient{};
    bool is_target = false;
    bool is_wanted = false;
  };

  std::uint32_t& table_entry(const Vertex* vertex) {
    std::size_t at = reinterpret_cast<std::uintptr_t>(vertex) * 0x9e3779b97f4a7c15U >> 32;
    for (;; ++at) {
      std::uint32_t& entry = table_[at & (table_.size() - 1)];
      if (entry == none || slots_[entry].vertex == vertex) return entry;
    }
  }

  /// The reference holds until the next call.
  Slot& slot_of(Vertex& vertex) {
    if (2 * entries_ >= table_.size()) {
      entries_ = slots_.size() - free_slots_.size();
      table_.assign(std::bit_ceil(std::max<std::size_t>(6 * entries_, 64)), none);
      for (std::uint32_t i = 0; i < slots_.size(); ++i) {
        if (slots_[i].vertex != nullptr) table_entry(slots_[i].vertex) = i;
      }
    }
    std::uint32_t& entry = table_entry(&vertex);
    if (entry == none) {
      if (free_slots_.empty()) {
        free_slots_.push_back(slots_.size());
        slots_.push_back({nullptr});
      }
      entry = free_slots_.back();
      free_slots_.pop_back();
      slots_[entry].vertex = &vertex;
      ++entries_;
    }
    return slots_[entry];
  }

  /// The vertex's gradient, which is about to be set or added to.
  Tensor& open(Vertex& vertex) {
    Slot& slot = slot_of(vertex);
    if (!slot.gradient.defined() && !is_leaf(vertex)) {
      queue_.emplace_back(vertex.order, static_cast<std::uint32_t>(&slot - slots_.data()));
      std::push_heap(queue_.begin(), queue_.end());
    }
    return slot.gradient;
  }

  bool needs_any(const Node& node) {
    return std::any_of(node.inputs.begin(), node.inputs.end(), [this](const auto& in) { return wants(in.get()); });
  }

  void run_hooks(const Vertex& vertex, Tensor& gradient) {
    if (!vertex.hooks) return;
    // A hook may write into the gradient, which other vertices must not see.
    gradient = owned(std::move(gradient));
    if (!vertex.hooks->functions.empty()) replay::give_up_if_recording("runs a hook");
    // A copy, since a hook may add or remove hooks.
    for (const auto& [id, hook] : std::vector(vertex.hooks->functions)) {
      Tensor replacement = hook(gradient);
      if (!replacement.defined()) continue;
      if (replacement.shape() != gradient.shape() || replacement.dtype() != gradient.dtype()) {
        fail("{}: a hook turned a {} gradient of shape {} into a {} one of shape {}", op_, gradient.dtype(),
             gradient.shape(), replacement.dtype(), replacement.shape());
      }
      gradient = std::move(replacement);
    }
    if (auto retainer = vertex.hooks->retainer.lock(); retainer && !has_targets_) {
      retained_.emplace_back(std::move(retainer), gradient);
    }
  }

  void run_node(std::uint32_t index) {
    auto& node = static_cast<Node&>(*slots_[index].vertex);
    Tensor gradient = std::move(slots_[index].gradient);
    run_hooks(node, gradient);
    if (slots_[index].is_target) slots_[index].gradient = gradient;
    if (has_targets_ && !needs_any(node)) return;

    const bool checks = is_anomaly_enabled() && !has_nan(gradient) && !gave_nan(node);
    {
      // The op to blame for a NaN is this one, not those that its formula calls.
      std::optional<DetectAnomalyGuard> unchecked;
      if (is_anomaly_enabled()) unchecked.emplace(false);
      const OpScope scope(node.name, " backward");
      Backward pass(*this, node, std::move(gradient));
      node.backward(pass);
      for (; !to_convert_.empty(); to_convert_.pop_back())
        pass.give(to_convert_.back().first, std::move(to_convert_.back().second));
    }
    if (checks && gave_nan(node)) fail("{}: its backward made a NaN, from a gradient that had none", node.name);
    if (keeps_graph_ || !node.saves) return;
    PoolVector<SavedTensor> dropped;  // after the lock, as an owner's destructor may run
    const SpinGuard lock(node.lock);
    dropped.swap(node.saved);
    node.released = true;
  }

  bool gave_nan(const Node& node) {
    return std::any_of(node.inputs.begin(), node.inputs.end(),
                       [this](const auto& in) { return in && has_nan(slot_of(*in).gradient); });
  }

  const char* op_;
  bool keeps_graph_;
  bool has_targets_ = false;
  EnableGradGuard grad_mode_;
  PoolVector<Slot> slots_;
  PoolVector<std::uint32_t> free_slots_;
  /// A hash table of positions in `slots_`, and how many it holds. Those of slots that have been freed do no harm.
  PoolVector<std::uint32_t> table_;
  std::size_t entries_ = 0;
  PoolVector<std::pair<std::uint64_t, std::uint32_t>> queue_;
  PoolVector<std::pair<std::shared_ptr<Hooks>, Tensor>> retained_;
  /// The gradients that the running formula has written for inputs of another dtype.
  PoolVector<std::pair<std::size_t, Tensor>> to_convert_;
};

void accumulate_gradients(LeafGradients&& gradients) {
  FinalCallbacks callbacks;
  Engine engine("backward", /*create_graph=*/false, {});
  for (auto& [leaf, gradient] : gradients) engine.add(impl(leaf), std::move(gradient));
  engine.finish_leaves();
  engine.commit();
  for (const auto& [key, action] : callbacks.actions) action();
}

const Shape& input_shape(const Backward& pass, std::size_t input) {
  return shape_of(*Engine::input(Engine::node_of(pass), input));
}

bool may_bypass_views_of(const Backward& pass, std::size_t input) {
  return Engine::of(pass).may_bypass_views_of(Engine::input(Engine::node_of(pass), input));
}

bool has_gradient(const Backward& pass, std::size_t input) {
  return Engine::of(pass).has_gradient(*Engine::input(Engine::node_of(pass), input));
}

void make_gradient_contiguous(Backward& pass) {
  if (!pass.grad().is_contiguous()) Engine::gradient_of(pass) = pass.grad().clone();
}

GradientTarget gradient_target(Backward& pass, std::size_t input) {
  return Engine::of(pass).target(Engine::node_of(pass), input);
}

Tensor gradient_buffer(Backward& pass, std::size_t input) {
  GradientTarget target = gradient_target(pass, input);
  if (target.fresh) fill(array(target.buffer), 0);
  return std::move(target.buffer);
}

}  // namespace detail

using namespace detail;

Tensor Backward::saved(std::size_t index) const {
  const SpinGuard lock(node_.lock);  // another thread's pass may be about to free them
  if (node_.released) {
    fail(
        "{}: an earlier backward pass has freed its saved tensors; give that pass retain_graph, or detach() "
        "what is carried from one step to the next",
        node_.name);
  }
  if (index >= node_.saved.size()) {
    fail("{}: its backward asks for saved tensor {}, but it saved {}", node_.name, index, node_.saved.size());
  }
  const SavedTensor& kept = node_.saved[index];
  if (!kept.tensor) return {};
  const Array& values = kept.tensor->array;
  if (kept.tensor->version() != kept.version) {
    if (kept.version >> 48U != kept.tensor->conversions) {
      fail(
          "{}: a tensor of shape {} that its backward needs has been converted by Module::to since the forward pass; "
          "call backward first, or run the forward pass again",
          node_.name, values.shape);
    }
    fail("{}: a tensor of shape {} that its backward needs has been modified in place since the forward pass",
         node_.name, values.shape);
  }
  if (!kept.is_output || !is_grad_enabled()) return Access::wrap(kept.tensor);
  Tensor output = make_tensor(values);
  impl(output).node = Ref<Node>(&node_);
  return output;
}

bool Backward::needs(std::size_t input) const { return engine_.wants(Engine::input(node_, input)); }

void Backward::give(std::size_t input, Tensor gradient) {
  Vertex* vertex = Engine::input(node_, input);
  if (!gradient.defined() || !engine_.wants(vertex)) return;
  if (is_transposing && grad_.requires_grad() && !gradient.requires_grad()) check_transposable(node_.name, gradient);
  if (const Shape& shape = shape_of(*vertex); gradient.shape() != shape) {
    if (!broadcasts_to(shape, gradient.shape())) {
      fail("{}: its backward gave a gradient of shape {} to input {}, which has shape {}", node_.name, gradient.shape(),
           input, shape);
    }
    gradient = gradient.sum_to_size(shape);
  }
  if (gradient.dtype() != dtype_at(*vertex)) gradient = gradient.to(dtype_at(*vertex));
  engine_.add(*vertex, std::move(gradient));
}

void Tensor::backward(const BackwardOptions& options) const { backward_from(Tensor(), options); }

void Tensor::backward_from(const Tensor& gradient, const BackwardOptions& options) const {
  const Ref<Vertex> root = vertex_of("backward", "the tensor", *this);
  FinalCallbacks callbacks;
  Engine engine("backward", options.create_graph, options.retain_graph);
  engine.seed(*root, gradient);
  engine.run_nodes();
  if (session != nullptr && !options.create_graph) {
    session->defer(engine.take_leaves());
  } else if (session != nullptr) {
    replay::refuse_if_recording("backward with create_graph", "leaves a graph in the gradients", "use xgrad::grad()");
  }
  engine.finish_leaves();
  engine.commit();
  for (const auto& [key, action] : callbacks.actions) action();
}

std::vector<Tensor> grad(TensorList outputs, TensorList inputs, const GradOptions& options) {
  const std::vector<Tensor>& seeds = options.grad_outputs;
  if (!seeds.empty() && seeds.size() != outputs.size()) {
    fail("grad: there are {} grad_outputs for {} outputs", seeds.size(), outputs.size());
  }
  PoolVector<Ref<Vertex>> roots;
  PoolVector<Ref<Vertex>> targets;
  for (std::size_t i = 0; i < outputs.size(); ++i) roots.push_back(vertex_of("grad", "an output", outputs[i]));
  for (std::size_t i = 0; i < inputs.size(); ++i) targets.push_back(vertex_of("grad", "an input", inputs[i]));

  FinalCallbacks ignored;
  Engine engine("grad", options.create_graph, options.retain_graph);
  engine.restrict_to(roots, targets);
  for (std::size_t i = 0; i < roots.size(); ++i) engine.seed(*roots[i], seeds.empty() ? Tensor() : seeds[i]);
  engine.run();

  std::vector<Tensor> gradients;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    gradients.push_back(engine.result(*targets[i]));
    if (gradients[i].defined()) continue;
    if (options.materialize_grads) {
      gradients[i] = zeros_like(inputs[i], {.requires_grad = options.create_graph});
    } else if (!options.allow_unused) {
      fail("grad: the outputs do not depend on input {}; set allow_unused if that is intended", i);
    }
  }
  return gradients;
}

}  // namespace xgrad
