#pragma once

// What `compile` adds to a trace of kernels: the conditions under which it may be replayed, and how its buffers become
// results and gradients. A `Session` fills a `Recording` while the function runs.

#include <functional>
#include <unordered_map>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/setting.hpp>
#include <xgrad/tensor/kernels/replay/program.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::detail {

using Tensors = PoolVector<Tensor>;

/// One call of a compiled function.
struct Invocation {
  const Tensors& arguments;
  const std::function<Tensors(const Tensors&)>& body;
  /// See `CaptureState::frame`.
  const void* frame;
};

struct LeafGradient {
  Tensor leaf, gradient;
};
/// What one backward pass has for the leaves.
using LeafGradients = PoolVector<LeafGradient>;

/// The end of a backward pass: runs the leaves' hooks, and adds to their gradients.
void accumulate_gradients(LeafGradients&& gradients);

/// What a call has made, whether it ran or was replayed. The leaves get their part only once all has gone well.
struct Outcome {
  Tensors results{};
  /// Gradients that the function has looked at or set, as it left them.
  LeafGradients assigned{};
  /// Those that it has not, which can therefore be added later, to whatever the leaves then hold.
  PoolVector<LeafGradients> passes{};
};

class Recording {
 public:
  /// Why it may not be replayed on these arguments now, or null if it may.
  const char* obstacle(const Tensors& arguments) const;
  /// Why it may never be replayed again, or null.
  const char* expiry() const;
  /// Whether something that it writes is read-only, or shares memory with something else that it uses.
  bool has_conflict(const Tensors& arguments) const;

  /// Makes the program, if that has not been done.
  const replay::Program& plan(bool keeps_bits);
  Outcome replay(const Tensors& arguments);
  /// The bytes outside itself that a replay writes.
  std::vector<Array> written_memory(const Tensors& arguments) const;
  std::string signature() const;

  std::int64_t replays = 0;

 private:
  friend class Session;
  using Id = replay::Id;

  /// What an argument must be like, or the gradient that a leaf has when the call begins.
  struct Form {
    explicit Form(const Tensor& x);
    const char* difference(const Tensor& x) const;

    /// Without memory. Nothing for an undefined tensor.
    std::optional<Array> layout;
    bool requires_grad = false, is_leaf = true;
    Id buffer = replay::none;
    bool is_written = false;
    /// It must share no memory with anything else, even if it is not written.
    bool needs_own_memory = false;
    /// As the function leaves it.
    bool ends_requiring_grad = false;
  };

  struct Captured {
    replay::Capture memory;
    /// The storage's `CaptureState` at the end of the recording.
    std::uint32_t replacements, leaves;
    bool is_written;
  };

  /// An array that each replay makes: a view of one of `blocks_`. It has no layout if the tensor is undefined.
  struct Made {
    std::optional<Array> layout{};
    std::size_t block = 0;
    std::int64_t offset = 0;
  };

  /// A tensor whose gradient the function changes or looks at: an argument, or else a capture.
  struct Leaf {
    std::size_t argument;
    std::optional<replay::Pinned<TensorImpl>> captured{};
    /// The gradient that it must have at first, if the function reads that.
    std::optional<Form> first_gradient{};
    /// Its gradient at the end, if the function has put another in its place.
    std::optional<Made> last_gradient{};

    Tensor in(const Tensors& arguments) const;
  };

  /// The modes that a function may behave differently in.
  static std::array<int, 3> modes();
  /// Calls `visit(buffer, extent, is_written, needs_own_memory)` for all that is bound anew at each replay.
  template <class Visit>
  void for_each_external(const Tensors& arguments, const Visit& visit) const;

  std::array<int, 3> modes_ = modes();
  std::vector<Form> arguments_;
  std::vector<Captured> captures_;
  std::vector<std::pair<Ref<Setting::Cell>, int>> settings_;
  std::vector<Leaf> leaves_;
  bool writes_outside_ = false;

  /// The buffer and the bytes of each block that a replay hands out.
  std::vector<std::pair<Id, std::int64_t>> blocks_;
  std::vector<Made> results_;
  std::vector<std::vector<std::pair<std::size_t, Made>>> passes_;

  replay::Trace trace_;
  std::unique_ptr<replay::Program> program_;
};

/// One run of a function, under a recorder. The engine and `Tensor` tell it what they do beside calling kernels.
class Session {
 public:
  /// Runs the function. The recording is whole only if there is no `reason_to_give_up`.
  Session(Recording& recording, const Invocation& call);

  Outcome outcome;
  /// Whether the function has called `backward` or `grad`, and whether a result of its own had a graph.
  bool differentiates = false, cuts_a_graph = false;
  const std::string& reason_to_give_up() const { return recorder_->reason_to_give_up(); }

  /// Takes what a backward pass has for the leaves, in place of the pass's own last part.
  void defer(LeafGradients gradients);
  /// The leaf's gradient is about to be read, or else replaced.
  void touch_gradient(TensorImpl& leaf, bool is_read);
  void note_setting(Setting::Cell& cell);
  /// A handle to memory that is captured, or an argument's, takes part in an assignment with `other`.
  void note_rebinding(const Tensor& handle, const Tensor& other);

 private:
  struct Touched {
    Tensor leaf;
    bool is_read;
    Tensor first_gradient;
    Recording::Form form;
  };

  void run(const Invocation& call);
  std::size_t argument_index(const TensorImpl& x) const;
  std::size_t leaf_index(const Tensor& leaf);
  Recording::Made hand_out(Tensor& x);
  void release_assigned();
  void note_gradients();
  void note_conditions();
  void check_nothing_escapes();

  Recording& recording_;
  const Tensors& arguments_;
  /// What the function is given: the same memory under a tag, in tensors that have no graph behind them.
  Tensors stand_ins_;
  /// How many owners the storage of each argument has that are not recordings.
  std::vector<std::int32_t> owners_;
  std::shared_ptr<replay::Recorder> recorder_;
  std::vector<Touched> touched_;
  std::unordered_map<const TensorImpl*, std::size_t> touched_index_, leaf_index_;
  std::unordered_map<const Setting::Cell*, int> settings_;
  /// The arguments' storages are pinned, so that `note_rebinding` hears of them.
  std::vector<replay::Pinned<Storage>> pins_, rebound_;
  bool assigns_to_capture_ = false;
  /// The views of arguments that have been assigned to some handle.
  std::unordered_map<const TensorImpl*, Tensor> assigned_;
  /// For each block that is handed out, its place in the recording's, and how many of the outcome's tensors show it.
  std::unordered_map<const Storage*, std::pair<std::size_t, std::int32_t>> handed_out_;
};

/// Where a handle lies, beside the `frame` of a call that records: among the locals of that call, among those of its
/// callers, or off this thread's stack.
enum class Place : std::uint8_t { inner, outer, elsewhere };
Place place_of(const Tensor& handle, std::uintptr_t frame);

/// The session on this thread, or null.
inline thread_local constinit Session* session = nullptr;

/// The place of a leaf's gradient, for code that reads it, or else only replaces it.
inline Ref<TensorImpl>& gradient_of(TensorImpl& leaf, bool is_read = true) {
  if (session != nullptr) session->touch_gradient(leaf, is_read);
  return leaf.grad;
}

}  // namespace xgrad::detail
