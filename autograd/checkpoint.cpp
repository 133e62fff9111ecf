// The segment keeps its graph but loses its saved tensors. A node on its output, which the backward pass meets first,
// runs it again and hands the new saved tensors to the old nodes.

#include <algorithm>
#include <xgrad/autograd/checkpoint.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/internal/hooks.hpp>

namespace xgrad::detail {
namespace {

using Segment = std::function<Tensor(const std::vector<Tensor>&)>;

/// Collects the ops that are recorded while it lives.
class Recording {
 public:
  explicit Recording(std::vector<Ref<Node>>& nodes) : outer_(std::exchange(journal, &nodes)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { journal = outer_; }

 private:
  const EnableGradGuard grad_mode_;
  std::vector<Ref<Node>>* outer_;
};

/// One call of a segment.
struct Run {
  Run(const Segment& segment, const std::vector<Tensor>& inputs) {
    // A view whose base was written records its node when first asked, which must not count as one of the segment's.
    for (const Tensor& x : inputs) static_cast<void>(x.defined() && x.requires_grad());
    const Recording recording(nodes);
    output = segment(inputs);
  }

  /// What must be the same in a second call: the ops, their shapes, and the versions of the leaves and saved tensors.
  std::vector<std::uint64_t> fingerprint() const {
    std::vector<std::uint64_t> marks;
    for (const Ref<Node>& node : nodes) {
      marks.push_back(std::hash<std::string_view>()(node->name));
      marks.insert(marks.end(), node->shape.begin(), node->shape.end());
      for (const SavedTensor& kept : node->saved) marks.push_back(kept.version);
      for (const Ref<Vertex>& input : node->inputs) {
        if (input && input->order == 0) marks.push_back(static_cast<TensorImpl&>(*input).version());
      }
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
struct Replay {
  void operator()(Backward& pass) const {
    std::vector<Tensor> inputs(input_count);
    for (std::size_t i = 0; i < input_count; ++i) inputs[i] = pass.saved(i);
    const Generator rewound;
    rewound.set_state(random_state);
    const GeneratorGuard same_draws(rewound);
    const Run again(segment, inputs);
    if (again.fingerprint() != fingerprint) {
      fail("checkpoint: the function ran other ops the second time, or a tensor that it reads was modified in place");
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
  std::vector<std::uint8_t> random_state;
  std::vector<std::uint64_t> fingerprint{};
  std::vector<Ref<Node>> nodes{};
};

}  // namespace

Tensor run_checkpointed(Segment segment, const std::vector<Tensor>& inputs) {
  if (!is_grad_enabled()) return segment(inputs);
  Replay replay{std::move(segment), inputs.size(), default_generator().get_state()};
  const std::vector<std::uint64_t> versions = versions_of(inputs);
  Run first(replay.segment, inputs);
  if (versions_of(inputs) != versions) fail("checkpoint: the function wrote into an input, so it cannot be run again");
  if (!first.output.defined() || !first.output.requires_grad()) return first.output;

  replay.fingerprint = first.fingerprint();
  replay.nodes = std::move(first.nodes);
  for (const Ref<Node>& node : replay.nodes) {
    node->released = node->released || !node->saved.empty();
    node->saved.clear();
  }
  Tensor y = first.output.detach();
  record("checkpoint", y, {first.output}, inputs, std::move(replay));
  return y;
}

}  // namespace xgrad::detail
