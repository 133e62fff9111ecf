#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <xgrad/tensor/kernels/replay/trace.hpp>

namespace xgrad::detail::replay {

/// One owner of an object, which counts itself as a recording, so that it can tell when only recordings are left.
template <class T>
class Pinned {
 public:
  Pinned(T& object, std::atomic<std::int32_t>& recordings) : object_(&object), recordings_(&recordings) {
    ++recordings;
  }
  Pinned(Pinned&& other) noexcept = default;
  ~Pinned() {
    if (object_) --*recordings_;
  }

  bool is_abandoned() const { return object_->owners() <= *recordings_; }
  T* operator->() const { return object_.get(); }
  T& operator*() const { return *object_; }

 private:
  Ref<T> object_;
  std::atomic<std::int32_t>* recordings_;
};

/// The bytes from an array's first element to the end of its last.
struct Extent {
  explicit Extent(const Array& x);
  /// As an array of uint8.
  Array bytes() const;

  Storage* storage;
  std::byte *begin, *end;
};

/// Only the dtype, sizes and strides.
Array without_memory(const Array& x);
/// An array with such a layout, `offset` bytes into the memory of `block`.
Array place_in(const Array& block, Size offset, const Array& layout);

/// Memory that was there before the recording began, and that the function found by itself.
struct Capture {
  Pinned<Storage> storage;
  Id buffer;
  /// The bytes that the function touches.
  Extent extent;
  /// The storage's version after the last kernel that saw it.
  std::uint64_t version;
};

/// Writes down the kernel calls of this thread, under a `ModeGuard` of `Mode::observer`. It holds no array that the
/// function makes, so the function runs, and frees its memory, just as it would without it.
class Recorder final : public KernelObserver {
 public:
  /// `frame` is that of the call which records.
  explicit Recorder(const void* frame);
  std::uintptr_t frame() const { return frame_; }

  /// Tags an array that has just been made.
  void note_new(Array& made);
  /// Tags an array whose memory each replay is given anew, and returns its buffer.
  Id add_argument(Array& argument);
  /// Whether the array was made during the recording, or lies in an argument.
  bool is_made_here(const Array& x) const { return kind_of(x) == Buffer::Kind::temporary; }
  bool is_argument(const Array& x) const { return kind_of(x) == Buffer::Kind::external; }
  /// Hands out an array that was made here.
  Use add_result(const Array& x);
  /// Where the array lies. If it is neither made here nor an argument, it is captured.
  Use use_of(const Array& x);
  /// How many of the blocks that were made here are still alive.
  std::int32_t blocks_alive() const { return token_->owners() - 1; }

  /// Notes that a replay would miss something, which `reason` says after "the function". The function goes on.
  void give_up(const std::string& reason);
  const std::string& reason_to_give_up() const { return reason_; }
  /// Ends the recording.
  void finish();

  void before(const KernelCall& call) override;
  void after(const KernelCall& call) noexcept override;

  Trace trace;
  std::vector<Capture> captures;

 private:
  /// What a tag stands for: `first_tag_` is the first of these.
  struct Tagged {
    const Storage* storage;
    std::byte* begin;
    Id buffer;
  };

  Id tagged_index(const Array& x) const;
  std::optional<Buffer::Kind> kind_of(const Array& x) const;
  Id layout_of(const Array& x);
  Use read(const Array& x);
  void add(Step step, std::span<const Array* const> outputs, std::span<const Use> inputs);
  bool add_known(const KernelCall& call);
  void add_opaque(const KernelCall& call);

  std::uintptr_t frame_;
  /// Far from that of any recent recording, since an array may still have its tag from one.
  std::uint32_t first_tag_;
  Ref<Counted> token_ = Ref<Counted>::make();
  std::vector<Tagged> tagged_;
  std::unordered_map<const Storage*, Id> capture_of_;
  std::unordered_multimap<std::size_t, Id> layouts_by_hash_;
  const Generator* default_generator_ = &default_generator();
  int exceptions_ = 0;
  std::string reason_;
};

/// This thread's recorder, or null. It is null inside a kernel too.
inline thread_local constinit Recorder* recorder = nullptr;

/// Throws a `CompileError` if this thread is recording. `what` is what `op` does that a replay cannot, and `advice`
/// says what to do instead.
void refuse_if_recording(const char* op, const char* what, const char* advice);
/// Makes a function that is being recorded run without replays. `reason` follows "the function".
inline void give_up_if_recording(const char* reason) {
  if (recorder != nullptr) recorder->give_up(reason);
}

}  // namespace xgrad::detail::replay
