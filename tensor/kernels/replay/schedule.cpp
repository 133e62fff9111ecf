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
/// A product needs many rows in a tile, and so takes only short ones.
constexpr Size longest_product_row = 256;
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
    if (!keeps_bits_ || step.kind < Step::Kind::reduce) loops = StepLoops::of(trace_, step);
    const Id position = loops ? place(index, *loops) : add_alone(index);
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
    const bool is_near = first / 2 + furthest_move + 1 >= groups.size();
    if (first % 2 == 1 && is_near && join(groups[first / 2], index, loops)) return first;
    if (loops.elements <= small_step && !trace_.steps[index].call) {
      groups[(first + 1) / 2].small.push_back(index);
      return first + first % 2;
    }
    if (const std::size_t last = groups.size() - 2; groups.size() > 1 && first <= 2 * last + 1) {
      if (join(groups[last], index, loops)) return 2 * last + 1;
    }
    groups.back().rows = loops.most_rows();
    if (!join(groups.back(), index, loops)) return add_alone(index);
    return close_group();
  }

  bool join(Group& group, Id index, const StepLoops& loops) const {
    const bool is_product = trace_.steps[index].call != nullptr;
    const Size rows = std::gcd(group.rows, loops.most_rows());
    const Size elements = std::max(group.elements, loops.elements);
    Size product_rows = group.product_rows;
    if (is_product && (product_rows == 0 || loops.most_rows() < product_rows)) product_rows = loops.most_rows();
    // Each tile of rows leaves a result of its own, and those must be far smaller than the input.
    const bool leaves_much = !is_product && loops.reduces_rows() && loops.elements / loops.most_rows() > small_step / 4;
    const bool starves_product = product_rows > 0 && elements / product_rows > longest_product_row;
    if (group.rows == 0 || rows < 4 || elements / rows > longest_row || leaves_much || starves_product) return false;
    group.large.push_back(index);
    std::tie(group.rows, group.elements, group.product_rows) = std::tuple(rows, elements, product_rows);
    return true;
  }

  Id add_alone(Id index) {
    groups.back().large = {index};
    groups.back().rows = 0;
    return close_group();
  }

  /// The position of its large steps.
  Id close_group() {
    groups.emplace_back();
    return 2 * groups.size() - 3;
  }

  const Trace& trace_;
  bool keeps_bits_;
  std::vector<Accesses> accesses_;
  Id last_call_ = 0;
};

std::optional<StepLoops> loops_of_reduction(const Array& out, const Array& x) {
  if (!out.contiguous || !x.contiguous || x.dtype != out.dtype || x.numel == 0) return {};
  // A loop takes the order of its first array, which must here be the input.
  StepLoops loops{Loop(x.shape, {&x, &out})};
  for (Size dim = 0; dim < loops.loop.rank; ++dim) {
    auto& steps = loops.loop.steps[dim];
    std::swap(steps[0], steps[1]);
    if (steps[0] == 0 && std::exchange(loops.reduced, dim) >= 0) return {};
  }
  return loops.reduced >= 0 ? std::optional(loops) : std::nullopt;
}

/// The dimensions are n, k and m; or n, m and k if the sum is the longer, as in the gradient of a weight.
std::optional<StepLoops> loops_of_product(const Loop::Arrays& arrays, const ProductOptions& options) {
  struct Factor {
    Factor(const Array& x, bool transposed) : sizes{size_between(x.shape, 0, x.dim() - 1), x.shape[-1]} {
      steps = x.dim() == 2 ? std::array{x.strides[0], x.strides[1]} : std::array<Size, 2>{sizes[1], 1};
      if (transposed) std::swap(sizes[0], sizes[1]), std::swap(steps[0], steps[1]);
    }
    std::array<Size, 2> sizes, steps;
  };
  const Array& out = *arrays[0];
  const auto suits = [&](const Array* x) {
    return x->dtype == out.dtype && (x->dim() == 2 || x->contiguous) && x->numel > 0;
  };
  if (out.dtype < float32 || !suits(arrays[1]) || !suits(arrays[2])) return {};
  const Factor a(*arrays[1], options.transpose_a), b(*arrays[2], options.transpose_b);
  const Size m = a.sizes[0], k = a.sizes[1], n = b.sizes[1];
  const bool reduces_rows = k > m;
  const Size rows = std::max(m, k), inner = std::min(m, k);
  // All rows meet one matrix, which must stay in the cache.
  if (rows < longest_product_row || inner * n > 4 * longest_row || (reduces_rows && arrays[3] != nullptr)) return {};
  StepLoops loops{Loop({}, {}), reduces_rows ? 2 : 1, rows * std::max(inner, n)};
  Loop& loop = loops.loop;
  loop.rank = 3;
  loop.sizes = {n, inner, rows};
  loop.steps[0] = {1, 0, b.steps[1], 1};
  loop.steps[reduces_rows ? 2 : 1] = {0, a.steps[1], b.steps[0]};
  loop.steps[reduces_rows ? 1 : 2] = {n, a.steps[0]};
  for (Size dim = 0; dim < 3; ++dim) {
    for (Size& step : loop.steps[dim]) step *= element_size(out.dtype);
  }
  return loops;
}

}  // namespace

std::optional<StepLoops> StepLoops::of(const Trace& trace, const Step& step) {
  if (step.has_effects || (step.call && !step.call->product) || overlaps_itself(trace.layout(step.uses[0]))) return {};
  Loop::Arrays arrays{};
  for (std::size_t i = 0; i < step.uses.size(); ++i) arrays[i] = &trace.layout(step.uses[i]);
  std::optional<StepLoops> loops = step.call                         ? loops_of_product(arrays, *step.call->product)
                                   : step.kind == Step::Kind::reduce ? loops_of_reduction(*arrays[0], *arrays[1])
                                                                     : StepLoops{Loop(arrays[0]->shape, arrays)};
  for (std::size_t i = 0; loops && i < step.uses.size(); ++i) {
    if (step.uses[i].is_number()) continue;
    const Loop& loop = loops->loop;
    const Size row = loop.steps[loop.rank - 1][i];
    Size end = step.uses[i].offset + element_size(arrays[i]->dtype);
    for (Size dim = 0; dim + 1 < loop.rank; ++dim) end += (loop.sizes[dim] - 1) * loop.steps[dim][i];
    if (end <= row && row * loops->most_rows() == trace.buffers[step.uses[i].buffer].bytes) loops->in_row |= 1U << i;
  }
  return loops;
}

std::vector<Group> schedule(const Trace& trace, bool keeps_bits) {
  Scheduler scheduler(trace, keeps_bits);
  for (Id i = 0; i < trace.steps.size(); ++i) scheduler.add(i);
  return std::move(scheduler.groups);
}

}  // namespace xgrad::detail::replay
