// The segment keeps its graph but loses its saved tensors. A node on its output, which the backward pass meets first,
// runs it again and hands the new saved tensors to the old nodes.

#include <algorithm>
#include <unordered_map>
#include <xgrad/autograd/checkpoint.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/tensor/kernels/random.hpp>

namespace xgrad::detail {
namespace {

using Segment = std::function<Tensor(const std::vector<Tensor>&)>;

/// Notes the memory that a segment reads and that is not its own work: its inputs, and all that it captures. The rule:
/// the second run must find the same blocks with the same contents, or it would give another function's gradient.
struct Captures final : KernelObserver {
  void before(const KernelCall& call) override {
    for (const Array* x : call.inputs) {
      if (x->storage->stamp < first_run) versions.try_emplace(x->storage.get(), x->storage, x->storage->version());
    }
    for (const Array* x : call.outputs) x->storage->stamp = runs;
  }

  /// Forgets temporaries, and what the segment itself updates, such as running statistics.
  void keep_lasting() {
    std::erase_if(versions,
                  [this](const auto& entry) { return entry.first->unique() || entry.first->stamp >= first_run; });
  }

  /// A block that only the second run sees is no fault if none has gone missing: it is a temporary of that run.
  bool is_matched_by(const Captures& again) const {
    const auto is_unchanged = [](const auto& entry) { return entry.first->version() == entry.second.second; };
    const auto lies_within = [](const Captures& a, const Captures& b) {
      return std::ranges::all_of(a.versions, [&](const auto& entry) { return b.versions.contains(entry.first); });
    };
    return std::ranges::all_of(versions, is_unchanged) && (lies_within(*this, again) || lies_within(again, *this));
  }

  static inline constinit std::atomic<std::uint32_t> runs{0};
  /// A block with this stamp or a later one has been written since the first run began.
  std::uint32_t first_run = ++runs;
  std::unordered_map<Storage*, std::pair<Ref<Storage>, std::uint64_t>> versions;
};

/// Collects the ops that are recorded while it lives.
class Journal {
 public:
  explicit Journal(std::vector<Ref<Node>>& nodes) : outer_(std::exchange(journal, &nodes)) {}
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal() { journal = outer_; }

 private:
  const EnableGradGuard grad_mode_;
  std::vector<Ref<Node>>* outer_;
};

/// One call of a segment.
struct Run {
  Run(const Segment& segment, const std::vector<Tensor>& inputs, const std::shared_ptr<Captures>& captures) {
    // A view whose base was written records its node when first asked, which must not count as one of the segment's.
    for (const Tensor& x : inputs) static_cast<void>(x.defined() && x.requires_grad());
    const Journal collecting(nodes);
    const ModeGuard observing(Mode::observer, 0, std::static_pointer_cast<KernelObserver>(captures));
    output = segment(inputs);
  }

  /// What must be the same in a second call: the ops, their shapes, and the versions of the saved tensors.
  std::vector<std::uint64_t> fingerprint() const {
    std::vector<std::uint64_t> marks;
    for (const Ref<Node>& node : nodes) {
      marks.push_back(std::hash<std::string_view>()(node->name));
      marks.insert(marks.end(), node->shape.begin(), node->shape.end());
      for (const SavedTensor& kept : node->saved) marks.push_back(kept.version);
    }
    return marks;
  }

  std::vector<Ref<Node>> nodes;
  Tensor output;
};

std::vector<std::uint64_t> versions_of(const std::vector<Tensor>& tensors) {
  std::vector<std::uint64_t> versions(tensors.size());
  std::ranges::transform(tensors, versions.begin(),
                         [](const Tensor& x) { return x.defined() ? impl(x).version() : 0; });
  return versions;
}

/// The backward formula of the node on the output.
struct Recompute {
  void operator()(Backward& pass) const {
    std::vector<Tensor> inputs(input_count);
    for (std::size_t i = 0; i < input_count; ++i) inputs[i] = pass.saved(i);
    const GeneratorGuard same_draws(branch_off(generator));
    const auto captured_again = std::make_shared<Captures>();
    captured_again->first_run = captures->first_run;
    const Run again(segment, inputs, captured_again);
    captured_again->keep_lasting();
    if (again.fingerprint() != fingerprint || !captures->is_matched_by(*captured_again)) {
      fail(
          "checkpoint: the function ran other ops the second time, or a tensor that it reads was modified in place or "
          "replaced");
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      // A gradient that is itself recorded leads back through the new nodes, so then they keep theirs too.
      PoolVector<SavedTensor>& fresh = again.nodes[i]->saved;
      nodes[i]->saved = is_grad_enabled() ? fresh : std::move(fresh);
      nodes[i]->released = again.nodes[i]->released;
    }
    pass.give(0, pass.grad());
  }

  Segment segment;
  std::size_t input_count;
  /// As it was when the first run began.
  Generator generator;
  std::shared_ptr<Captures> captures = std::make_shared<Captures>();
  std::vector<std::uint64_t> fingerprint{};
  std::vector<Ref<Node>> nodes{};
};

}  // namespace

Tensor run_checkpointed(Segment segment, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return segment(inputs);
  Recompute recompute{std::move(segment), inputs.size(), branch_off(default_generator())};
  const std::vector<std::uint64_t> versions = versions_of(inputs);
  Run first(recompute.segment, inputs, recompute.captures);
  if (versions_of(inputs) != versions) fail("checkpoint: the function wrote into an input, so it cannot be run again");
  if (!first.output.defined() || !first.output.requires_grad()) return first.output;

  recompute.fingerprint = first.fingerprint();
  recompute.nodes = std::move(first.nodes);
  for (const Ref<Node>& node : recompute.nodes) {
    node->released = node->released || !node->saved.empty();
    node->saved.clear();
  }
  recompute.captures->keep_lasting();
  Tensor y = first.output.detach();
  record("checkpoint", y, {first.output}, inputs, std::move(recompute));
  return y;
}

}  // namespace xgrad::detail
