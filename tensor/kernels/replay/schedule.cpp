#include <algorithm>
#include <numeric>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/replay/schedule.hpp>

namespace xgrad::detail::replay {
namespace {

/// Up to this many elements, a step is in the cache anyway.
constexpr Size small_step = 1024;
/// Rows longer than this would not keep a few arrays in the first-level cache.
constexpr Size longest_row = 4096;
/// A step may move back this many groups, to join the one that makes its input. Its result then lives that much longer.
constexpr std::size_t furthest_move = 4;

/// Puts each step into the earliest group that suits it. A *position* counts half groups: even for the small steps of
/// a group, and odd for its large ones.
class Scheduler {
 public:
  Scheduler(const Trace& trace, bool keeps_bits)
      : trace_(trace), keeps_bits_(keeps_bits), accesses_(trace.buffers.size()) {}

  void add(Id index) {
    const Step& step = trace_.steps[index];
    std::optional<StepLoops> loops;
    if (!keeps_bits_ || step.kind != Step::Kind::reduce) loops = StepLoops::of(trace_, step);
    const Id position = loops ? place(index, *loops) : start_group(index, 0, 0);
    if (!loops) last_call_ = position;
    for (std::size_t i = 0; i < step.uses.size(); ++i) {
      if (step.uses[i].is_number()) continue;
      Access& access = i < step.outputs ? accesses_[step.uses[i].buffer].write : accesses_[step.uses[i].buffer].read;
      access.last = std::max(access.last, position);
      if (!loops || !loops->stays_in_row(i)) access.last_across_rows = std::max(access.last_across_rows, position);
    }
  }

  /// The last has no large steps yet.
  std::vector<Group> groups{1};

 private:
  /// The last position at which a buffer is read, or written.
  struct Access {
    Id last = 0;
    Id last_across_rows = 0;
  };
  struct Accesses {
    Access read, write;
  };

  /// The first position at which all that the step depends on has been done, at least for the same row.
  Id earliest(const Step& step, const StepLoops& loops) const {
    Id position = 0;
    for (std::size_t i = 0; i < step.uses.size(); ++i) {
      const Id buffer = step.uses[i].buffer;
      if (buffer == none) continue;
      const auto follow = [&](const Access& access) {
        const bool must_wait =
            access.last % 2 == 1 && (!loops.stays_in_row(i) || access.last_across_rows == access.last);
        position = std::max(position, access.last + (must_wait ? 1 : 0));
      };
      follow(accesses_[buffer].write);
      if (i >= step.outputs) continue;
      follow(accesses_[buffer].read);
      // What the caller can see is not written before a kernel that might have thrown.
      if (trace_.buffers[buffer].kind == Buffer::Kind::external) follow({last_call_, last_call_});
    }
    return position;
  }

  Id place(Id index, const StepLoops& loops) {
    const Id first = earliest(trace_.steps[index], loops);
    const Size elements = loops.loop.count();
    const bool is_near = first / 2 + furthest_move + 1 >= groups.size();
    if (first % 2 == 1 && is_near && join(groups[first / 2], index, loops)) return first;
    if (elements <= small_step) {
      groups[(first + 1) / 2].small.push_back(index);
      return first + first % 2;
    }
    if (const std::size_t last = groups.size() - 2; groups.size() > 1 && first <= 2 * last + 1) {
      if (join(groups[last], index, loops)) return 2 * last + 1;
    }
    return start_group(index, elements / loops.most_rows() <= longest_row ? loops.most_rows() : 0, elements);
  }

  static bool join(Group& group, Id index, const StepLoops& loops) {
    const Size rows = std::gcd(group.rows, loops.most_rows());
    const Size elements = std::max(group.elements, loops.loop.count());
    // Each tile of rows leaves a result of its own, and those must be far smaller than the input.
    const bool leaves_much = loops.reduces_rows() && loops.loop.count() / loops.most_rows() > small_step / 4;
    if (group.rows == 0 || rows < 4 || elements / rows > longest_row || leaves_much) return false;
    group.large.push_back(index);
    group.rows = rows;
    group.elements = elements;
    return true;
  }

  Id start_group(Id index, Size rows, Size elements) {
    // Alone, a reduction of the rows has nothing to gain.
    const Step& step = trace_.steps[index];
    const bool stays_alone =
        step.kind == Step::Kind::reduce && (rows == 0 || StepLoops::of(trace_, step)->reduces_rows());
    groups.back().large = {index};
    groups.back().rows = stays_alone ? 0 : rows;
    groups.back().elements = elements;
    groups.emplace_back();
    return 2 * groups.size() - 3;
  }

  const Trace& trace_;
  bool keeps_bits_;
  std::vector<Accesses> accesses_;
  Id last_call_ = 0;
};

}  // namespace

std::optional<StepLoops> StepLoops::of(const Trace& trace, const Step& step) {
  if (step.kind == Step::Kind::opaque || step.has_effects) return {};
  Loop::Arrays arrays{};
  for (std::size_t i = 0; i < step.uses.size(); ++i) arrays[i] = &trace.layout(step.uses[i]);
  const bool reduces = step.kind == Step::Kind::reduce;
  const Array& out = *arrays[0];
  if (overlaps_itself(out)) return {};
  if (reduces && !(out.contiguous && arrays[1]->contiguous && arrays[1]->dtype == out.dtype && arrays[1]->numel > 0)) {
    return {};
  }
  // A loop takes the order of its first array, which for a reduction must be the input.
  StepLoops loops{reduces ? Loop(arrays[1]->shape, {arrays[1], &out}) : Loop(out.shape, arrays)};
  Loop& loop = loops.loop;
  for (Size dim = 0; reduces && dim < loop.rank; ++dim) {
    std::swap(loop.steps[dim][0], loop.steps[dim][1]);
    if (loop.steps[dim][0] == 0 && std::exchange(loops.reduced, dim) >= 0) return {};
  }
  if (reduces && loops.reduced < 0) return {};
  for (std::size_t i = 0; i < step.uses.size(); ++i) {
    if (step.uses[i].is_number()) continue;
    const Size row = loop.steps[loop.rank - 1][i];
    Size end = step.uses[i].offset + element_size(arrays[i]->dtype);
    for (Size dim = 0; dim + 1 < loop.rank; ++dim) end += (loop.sizes[dim] - 1) * loop.steps[dim][i];
    if (end <= row && row * loops.most_rows() == trace.buffers[step.uses[i].buffer].bytes) loops.in_row |= 1U << i;
  }
  return loops;
}

std::vector<Group> schedule(const Trace& trace, bool keeps_bits) {
  Scheduler scheduler(trace, keeps_bits);
  for (Id i = 0; i < trace.steps.size(); ++i) scheduler.add(i);
  return std::move(scheduler.groups);
}

}  // namespace xgrad::detail::replay
