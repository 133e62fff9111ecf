#pragma once

// What `compile` is made of, below the graph. A `Recorder` (recorder.hpp) turns the kernel calls of one run into a
// `Trace`. `simplify` drops what is dead or repeated, `schedule` (schedule.hpp) finds the steps that can run together,
// and a `Program` (program.hpp) gives everything an address and runs it.

#include <deque>
#include <optional>
#include <xgrad/tensor/generator.hpp>
#include <xgrad/tensor/kernels/product.hpp>

namespace xgrad::detail::replay {

using Size = std::int64_t;
/// A position in one of a trace's lists.
using Id = std::uint32_t;
inline constexpr Id none = UINT32_MAX;

/// A block of memory. A temporary that is overwritten as a whole becomes a new buffer, so most are written once.
struct Buffer {
  enum class Kind : std::uint8_t {
    /// Made and dropped within the function. The program finds it a place.
    temporary,
    /// Made within the function and handed out. Each replay is given new memory for it.
    result,
    /// An argument, a capture or a constant.
    external,
  };

  Kind kind;
  Size bytes;
  /// How many steps write it.
  Id writes = 0;
  /// Its contents may differ from one replay to the next.
  bool varies = false;
};

/// An array in a buffer, or a plain number.
struct Use {
  /// `none` for a number.
  Id buffer = none;
  Id layout = none;
  /// In bytes. A number keeps its bits here, in its layout's dtype.
  Size offset = 0;

  bool is_number() const { return buffer == none; }
  bool operator==(const Use& other) const = default;
};

/// A call of a kernel that the planner cannot see into.
struct OpaqueCall {
  const char* kernel;
  std::unique_ptr<KeptCall> kept;
  PoolVector<Id> generators{};
  /// Set if it is a product of two matrices after all, which can be cut into rows.
  std::optional<ProductOptions> product{};
};

/// One call of a kernel.
struct Step {
  enum class Kind : std::uint8_t { map, copy, reduce, opaque };

  Kind kind;
  /// For a `map`, which is a call of `kernels::apply`: the function, and the dtype that it computes in.
  Op op{};
  DType lanes{};
  Reducer reducer{};
  /// It draws random numbers or checks values, and so must run, in its turn, even if nothing reads what it writes.
  bool has_effects = false;
  /// The op that made the call, for errors and the profiler.
  const char* caller = "";
  /// The first `outputs` uses are written. An opaque call may read those too.
  Id outputs = 1;
  PoolVector<Use> uses{};
  std::unique_ptr<OpaqueCall> call{};

  std::span<Use> inputs() { return std::span(uses).subspan(outputs); }
  std::span<const Use> inputs() const { return std::span(uses).subspan(outputs); }
};

struct Trace {
  /// The first layouts are those of a scalar of each dtype.
  Trace();

  Id add_buffer(Buffer::Kind kind, Size bytes) {
    buffers.push_back({kind, bytes});
    return buffers.size() - 1;
  }
  const Array& layout(const Use& use) const { return layouts[use.layout]; }
  /// Whether the array is all of its buffer, in order.
  bool is_whole(const Use& use) const {
    const Array& x = layout(use);
    return !use.is_number() && x.contiguous && x.numel * element_size(x.dtype) == buffers[use.buffer].bytes;
  }

  /// Arrays without memory: a dtype, sizes and strides.
  std::deque<Array> layouts;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  /// The contents of the buffers that hold what the function copied in from C++.
  std::vector<std::pair<Id, Array>> constants;
  /// The first stands for the default generator of whoever calls.
  std::vector<Generator> generators;
};

/// The number at `value`, which is of dtype `from`, as a number of `dtype`.
Use number(DType dtype, const void* value, DType from);

/// Drops the steps whose results are never used or already known. All else gives the same bits as before.
void simplify(Trace& trace);

}  // namespace xgrad::detail::replay
