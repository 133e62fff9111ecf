// One pass forward, which replaces each value by a number or an earlier value where it can, and one pass backward,
// which drops the steps that nothing then needs.

#include <algorithm>
#include <unordered_map>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/random.hpp>
#include <xgrad/tensor/kernels/replay/trace.hpp>
#include <xgrad/tensor/kernels/simd/elementwise.hpp>

namespace xgrad::detail::replay {
namespace {

class Simplifier {
 public:
  explicit Simplifier(Trace& trace) : trace_(trace), facts_(trace.buffers.size()) {
    earlier_.reserve(trace.steps.size());
  }

  void visit(Id index) {
    Step& step = trace_.steps[index];
    for (Use& use : step.inputs()) use = substitute(step, use);
    if (step.kind == Step::Kind::map) fold(step);
    if (defines_a_value(step)) name_the_value(index);
    // A checkpoint begins its second run with this, and is there to compute things twice.
    if (step.call && step.call->kept->kernel == &kernels::copy_generator) earlier_ = {};
    for (Id i = 0; i < step.outputs; ++i) {
      Facts& facts = facts_[step.uses[i].buffer];
      ++facts.writes_so_far;
      facts.written_until = index + 1;
    }
  }

 private:
  /// What is known of a buffer at the step that is being visited.
  struct Facts {
    Id writes_so_far = 0;
    /// One past the last step that has written it.
    Id written_until = 0;
    /// Where the same bytes are to be had for good, or the number that all its elements are. No layout if neither.
    Use same_as{};
  };

  DType dtype_of_use(const Use& use) const { return trace_.layout(use).dtype; }

  Use substitute(const Step& step, const Use& use) const {
    if (use.is_number()) return use;
    const Use& other = facts_[use.buffer].same_as;
    if (!other.is_number()) return {other.buffer, use.layout, other.offset + use.offset};
    const bool takes_numbers = step.kind == Step::Kind::map || step.kind == Step::Kind::copy;
    if (other.layout == none || !takes_numbers || dtype_of_use(other) != dtype_of_use(use)) return use;
    const DType wanted = step.kind == Step::Kind::map ? step.lanes : dtype_of_use(step.uses[0]);
    return number(wanted, &other.offset, dtype_of_use(other));
  }

  /// Turns a function of numbers alone, or a product with 1, into a copy.
  void fold(Step& step) const {
    const auto become_copy = [&step](Use from) {
      step = {.kind = Step::Kind::copy, .caller = step.caller, .uses = {step.uses[0], from}};
    };
    if (std::ranges::all_of(step.inputs(), &Use::is_number)) {
      return visit_lanes(step.lanes, [&]<class T>() {
        std::array<T, 4> values{};
        std::array<const T*, 4> rows{};
        for (std::size_t i = 0; i < step.inputs().size(); ++i) {
          rows[i] = static_cast<T*>(std::memcpy(&values[i], &step.inputs()[i].offset, sizeof(T)));
        }
        T result{};
        elementwise_loops.of<T>()[step.op](&result, rows.data(), 0, 1);
        become_copy(number(dtype_of_use(step.uses[0]), &result, step.lanes));
      });
    }
    if (step.op != Op::mul) return;
    const double one = 1;
    for (const std::size_t i : {1, 2}) {
      const Use other = step.uses[3 - i];
      if (step.uses[i] == number(step.lanes, &one, float64) && dtype_of_use(other) == step.lanes)
        return become_copy(other);
    }
  }

  /// Whether the step is the only one to write its buffer, and writes all of it.
  bool defines_a_value(const Step& step) const {
    if (step.outputs != 1 || (step.call && !step.call->generators.empty())) return false;
    const Buffer& buffer = trace_.buffers[step.uses[0].buffer];
    return buffer.kind != Buffer::Kind::external && buffer.writes == 1 && trace_.is_whole(step.uses[0]);
  }

  void name_the_value(Id index) {
    Step& step = trace_.steps[index];
    const Use out = step.uses[0];
    Use& same_as = facts_[out.buffer].same_as;
    if (step.kind == Step::Kind::copy && (step.uses[1].is_number() || can_stand_for(step.uses[1], out))) {
      same_as = step.uses[1];
      return;
    }
    Id& twin = earlier_.try_emplace(hash_of(step), index).first->second;
    if (twin == index || !repeats(step, twin)) {
      twin = index;
      return;
    }
    // The step stays, as a copy, in case its buffer is a result.
    same_as = trace_.steps[twin].uses[0];
    step = {.kind = Step::Kind::copy, .caller = step.caller, .uses = {out, same_as}};
  }

  /// Whether the readers of a copy may read its source. A small part must not keep a large temporary alive.
  bool can_stand_for(const Use& from, const Use& copy) const {
    const Buffer& source = trace_.buffers[from.buffer];
    const Array& x = trace_.layout(from);
    return facts_[from.buffer].writes_so_far == source.writes && x.contiguous && x.dtype == dtype_of_use(copy) &&
           x.numel == trace_.layout(copy).numel && (source.kind == Buffer::Kind::external || trace_.is_whole(from));
  }

  static std::size_t hash_of(const Step& step) {
    std::size_t hash = (static_cast<std::size_t>(step.op) << 40U) + step.uses[0].layout;
    const auto mix = [&hash](std::size_t value) { hash = (hash ^ (hash >> 29U) ^ value) * 0x9e3779b97f4a7c15U; };
    mix(step.call ? reinterpret_cast<std::size_t>(step.call->kept->kernel) : static_cast<std::size_t>(step.kind));
    for (const Use& use : step.inputs()) {
      mix((std::size_t{use.buffer} << 32U) + use.layout);
      mix(use.offset);
    }
    return hash;
  }

  bool repeats(const Step& step, Id earlier) const {
    const Step& twin = trace_.steps[earlier];
    const auto is_unchanged = [&](const Use& use) {
      return use.is_number() || facts_[use.buffer].written_until <= earlier;
    };
    return step.kind == twin.kind && step.op == twin.op && step.lanes == twin.lanes && step.reducer == twin.reducer &&
           step.uses[0].layout == twin.uses[0].layout && std::ranges::equal(step.inputs(), twin.inputs()) &&
           std::ranges::all_of(step.inputs(), is_unchanged) &&
           (!step.call || step.call->kept->equals(*twin.call->kept));
  }

  Trace& trace_;
  std::vector<Facts> facts_;
  /// The latest step with each hash.
  std::unordered_map<std::size_t, Id, std::hash<std::size_t>, std::equal_to<>,
                     PoolAllocator<std::pair<const std::size_t, Id>>>
      earlier_;
};

void drop_dead_steps(Trace& trace) {
  std::vector<bool> is_needed(trace.buffers.size());
  for (std::size_t i = 0; i < is_needed.size(); ++i) is_needed[i] = trace.buffers[i].kind != Buffer::Kind::temporary;
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile `std::views::reverse`
  for (auto step = trace.steps.rbegin(); step != trace.steps.rend(); ++step) {
    const auto outputs = std::span(step->uses).first(step->outputs);
    if (!step->has_effects && std::ranges::none_of(outputs, [&](const Use& use) { return is_needed[use.buffer]; })) {
      step->uses.clear();
    }
    for (const Use& use : step->uses) {
      if (!use.is_number()) is_needed[use.buffer] = true;
    }
  }
  std::erase_if(trace.steps, [](const Step& step) { return step.uses.empty() && !step.has_effects; });
}

/// Where a product has one reader, which adds, subtracts or multiplies it, that reader computes it on the way. Each
/// operation is still rounded, so the bits stay. The scalar tape is quicker without this.
void merge_products(Trace& trace) {
  // Further apart, the factors would be kept alive for long.
  constexpr Id furthest = 8;
  std::vector<Id> reads(trace.buffers.size()), last_writer(trace.buffers.size(), none);
  for (const Step& step : trace.steps) {
    for (const Use& use : step.inputs()) use.is_number() ? void() : void(++reads[use.buffer]);
  }
  const auto can_merge = [&](const Step& step, Id index, const Use& use) {
    const Id maker = use.is_number() ? none : last_writer[use.buffer];
    if (maker == none || index - maker > furthest || reads[use.buffer] != 1 || trace.buffers[use.buffer].writes != 1)
      return false;
    const Step& product = trace.steps[maker];
    // The step itself must not overwrite a factor either.
    const auto is_unchanged = [&](const Use& x) {
      return x.is_number() ||
             ((last_writer[x.buffer] == none || last_writer[x.buffer] < maker) && x.buffer != step.uses[0].buffer);
    };
    return product.kind == Step::Kind::map && product.op == Op::mul && product.lanes == step.lanes &&
           product.uses[0] == use && trace.layout(use).dtype == step.lanes &&
           trace.layout(use).shape == trace.layout(step.uses[0]).shape &&
           std::ranges::all_of(product.inputs(), is_unchanged);
  };
  for (Id index = 0; index < trace.steps.size(); ++index) {
    Step& step = trace.steps[index];
    const bool suits =
        step.kind == Step::Kind::map && is_floating_point(step.lanes) && trace.layout(step.uses[0]).numel > 1;
    for (const std::size_t i : {2, 1}) {
      const bool commutes = step.op == Op::add || step.op == Op::mul;
      if (!suits || !(commutes || (step.op == Op::sub && i == 2)) || !can_merge(step, index, step.uses[i])) continue;
      const Step& product = trace.steps[last_writer[step.uses[i].buffer]];
      step.uses = {step.uses[0], step.uses[3 - i], product.uses[1], product.uses[2]};
      step.op = step.op == Op::add ? Op::add_product : step.op == Op::sub ? Op::sub_product : Op::mul3;
    }
    for (Id i = 0; i < step.outputs; ++i) last_writer[step.uses[i].buffer] = index;
  }
}

}  // namespace

void simplify(Trace& trace) {
  const FloatModeGuard no_traps;
  Simplifier simplifier(trace);
  for (Id i = 0; i < trace.steps.size(); ++i) simplifier.visit(i);
  drop_dead_steps(trace);
  merge_products(trace);
  drop_dead_steps(trace);
}

}  // namespace xgrad::detail::replay
