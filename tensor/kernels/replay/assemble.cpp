// From the groups of a schedule to instructions. An elementwise step becomes a function of contiguous rows, with moves
// before it that gather and convert its inputs, and after it for its output.

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <unordered_map>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/cpu/reduce_middle.hpp>
#include <xgrad/tensor/kernels/replay/program.hpp>
#include <xgrad/tensor/kernels/replay/schedule.hpp>

namespace xgrad::detail::replay {
namespace {

using Code = Instruction::Code;

/// The elements of the largest array in one tile.
constexpr Size tile_elements = 2048;
/// A tile is made smaller, down to an eighth, until its temporaries fit this much of the second-level cache.
constexpr Size scratch_bytes = 512 << 10;
/// With fewer rows than this, a product spends too long preparing its other factor.
constexpr Size product_tile_rows = 128;

const char* name_of(const Step& step) {
#define XGRAD_NAME(name) #name,
  constexpr const char* functions[] = {XGRAD_TESTS(XGRAD_NAME) XGRAD_ARITHMETIC(XGRAD_NAME)
                                           XGRAD_REAL_FUNCTIONS(XGRAD_NAME)};
#undef XGRAD_NAME
  constexpr std::array reducers{"sum", "sum_of_squares", "prod", "max", "min"};
  switch (step.kind) {
    case Step::Kind::map: return functions[static_cast<std::size_t>(step.op)];
    case Step::Kind::copy: return step.uses[1].is_number() ? "fill" : "copy";
    case Step::Kind::reduce: return reducers.at(static_cast<std::size_t>(step.reducer));
    default: return step.call->kernel;
  }
}

/// An array as one step's loops see it, with steps in elements.
struct Strided {
  Place place;
  DType dtype;
  Loop::Sizes steps{};
};

}  // namespace

class Assembler {
 public:
  Assembler(Program& program, Trace& trace, const std::vector<Group>& groups)
      : last_across_rows(trace.buffers.size(), none), program_(program), trace_(trace), lives_(trace.buffers.size()) {
    Id time = 0;
    for (const Group& group : groups) {
      for (const auto* steps : {&group.small, &group.large}) {
        for (const Id index : *steps) note_uses(trace.steps[index], time++);
      }
    }
    for (const Group& group : groups) {
      if (!group.small.empty()) add_small(group.small);
      if (group.large.size() == 1) add_call(group.large[0]);
      if (group.large.size() > 1) add_fused(group);
      time_ += group.large.size();
    }
    if (lines_ > most_lines) program_.description_ += message("      and {} more\n", lines_ - most_lines);
    program_.constants_.emplace_back(numbers_buffer_, Array::borrow(program_.numbers_.data(), int64, {}, {}, nullptr));
  }

  std::vector<Id> last_across_rows;

 private:
  static constexpr Size most_lines = 300;

  void note_uses(const Step& step, Id time) {
    for (const Use& use : step.uses) {
      if (!use.is_number()) lives_[use.buffer] = {std::min(lives_[use.buffer].first, time), time};
    }
  }

  /// Adds a line to the description: what kind of work it is, and its first steps.
  void describe(const std::string& kind, std::span<const Id> steps) {
    if (++lines_ > most_lines) return;
    constexpr std::size_t most_names = 16;
    std::string& text = program_.description_;
    text += message("{:>5} {}:", lines_, kind);
    for (const Id index : steps.first(std::min(steps.size(), most_names)))
      text += message(" {}", name_of(trace_.steps[index]));
    text += steps.size() > most_names ? message(" and {} more\n", steps.size() - most_names) : "\n";
  }

  Stage& stage() { return program_.stages_.back(); }
  void begin_stage(Size rows = 1, Size tile_rows = 1) {
    const auto here = static_cast<Id>(program_.instructions_.size());
    known_rows_.clear();
    program_.stages_.push_back({here, here, rows, tile_rows});
  }

  void emit(Instruction instruction, std::span<const Place> places) {
    instruction.first = program_.places_.size();
    instruction.count = places.size();
    program_.places_.insert(program_.places_.end(), places.begin(), places.end());
    program_.instructions_.push_back(instruction);
    ++stage().end;
  }

  Place place_of(const Use& use) {
    if (!use.is_number()) return {use.buffer, use.offset};
    const auto [entry, is_new] = offset_of_number_.try_emplace(use.offset, program_.numbers_.size() * sizeof(Size));
    if (is_new) program_.numbers_.push_back(use.offset);
    return {numbers_buffer_, entry->second};
  }

  void add_call(Id index) {
    Step& step = trace_.steps[index];
    const Array* result = step.outputs > 0 ? &trace_.layout(step.uses[0]) : nullptr;
    describe(result != nullptr ? message("kernel for {}, {}{}", step.caller, result->dtype, result->shape)
                               : message("kernel for {}", step.caller),
             {&index, 1});
    Instruction instruction{.code = Code::call, .detail = static_cast<Id>(program_.calls_.size())};
    PoolVector<Place> places;
    std::vector<Array> arrays;
    for (const Use& use : step.uses) {
      const auto is_alike = [&](const Use& other) { return other.buffer != use.buffer || other == use; };
      if (step.kind == Step::Kind::map && trace_.is_whole(use) && use.layout == step.uses[0].layout &&
          trace_.is_whole(step.uses[0]) && std::ranges::all_of(step.uses, is_alike)) {
        instruction.may_overwrite |= 1U << places.size();
      }
      places.push_back(place_of(use));
      arrays.push_back(trace_.layout(use));
      arrays.back().storage = any_storage_;
    }
    begin_stage();
    emit(instruction, places);
    program_.calls_.push_back({std::move(step), std::move(arrays)});
  }

  void add_small(std::span<const Id> steps) {
    begin_stage();
    const auto tape_dtype = [this](Id index) { return ScalarTape::dtype_for(trace_, trace_.steps[index]); };
    Size on_tapes = 0;
    for (auto first = steps.begin(), last = first; first != steps.end(); time_ += last - first, first = last) {
      const std::optional<DType> dtype = tape_dtype(*last++);
      while (dtype && last != steps.end() && tape_dtype(*last) == dtype) ++last;
      dtype ? add_tape({first, last}) : add_step(trace_.steps[*first]);
      on_tapes += dtype ? last - first : 0;
    }
    describe(on_tapes > 0 ? message("small, {} on the scalar tape", on_tapes) : "small", steps);
  }

  void add_tape(std::span<const Id> steps) {
    const auto is_private = [&](Id buffer) {
      const auto [first, last] = lives_[buffer];
      return trace_.buffers[buffer].kind == Buffer::Kind::temporary && first >= time_ && last < time_ + steps.size();
    };
    std::vector<Use> outside;
    program_.tapes_.emplace_back(trace_, steps, is_private, outside);
    std::vector<Place> places(outside.size());
    std::ranges::transform(outside, places.begin(), [this](const Use& use) { return place_of(use); });
    emit({.code = Code::tape, .detail = static_cast<Id>(program_.tapes_.size() - 1)}, places);
  }

  /// The most bytes that the steps' own temporaries take at once.
  Size most_bytes_alive(std::span<const Id> steps) const {
    std::vector<Size> changes(steps.size() + 1);
    for (Id i = 0; i < steps.size(); ++i) {
      const Id buffer = trace_.steps[steps[i]].uses[0].buffer;
      if (lives_[buffer].first != time_ + i || lives_[buffer].last >= time_ + steps.size()) continue;
      changes[i] += trace_.buffers[buffer].bytes;
      changes[lives_[buffer].last - time_ + 1] -= trace_.buffers[buffer].bytes;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return std::ranges::max(changes);
  }

  void add_fused(const Group& group) {
    const Size row = group.elements / group.rows;
    const Size fit_the_cache = scratch_bytes / (most_bytes_alive(group.large) / group.rows + 1);
    Size tile_rows = std::clamp(fit_the_cache, tile_elements / 8 / row, tile_elements / row);
    if (group.product_rows > 0) tile_rows = std::max(tile_rows, product_tile_rows * group.rows / group.product_rows);
    // Whole registers, where the rows are short, and tiles that threads can share evenly.
    tile_rows = std::min<Size>(std::bit_floor<std::uint64_t>(std::max<Size>(tile_rows, 1)), group.rows);
    begin_stage(group.rows, tile_rows);
    if (group.product_rows > 0)
      stage().tiles_in_run = std::max(stage().tiles() / 32, std::clamp<Size>(stage().tiles() / 4, 1, 4));
    describe(message("fused, {} elements in {} tiles", group.elements, stage().tiles()), group.large);
    for (const Id index : group.large) add_step(trace_.steps[index]);
    if (totals_.empty()) return;
    begin_stage();
    for (const auto& [instruction, places] : std::exchange(totals_, {})) emit(instruction, places);
  }

  /// Adds a step's instructions to the stage.
  void add_step(const Step& step) {
    const StepLoops loops = *StepLoops::of(trace_, step);
    loop_ = &loops.loop;
    stage().work += std::max(loops.elements, loop_->count() / 16) / stage().rows;
    PoolVector<Strided> arrays;
    for (const Use& use : step.uses) {
      const std::size_t i = arrays.size();
      Strided& x = arrays.emplace_back(Strided{place_of(use), trace_.layout(use).dtype});
      for (Size dim = 0; dim < loop_->rank; ++dim) x.steps[dim] = loop_->steps[dim][i] / element_size(x.dtype);
      x.place.tile_bytes = loop_->steps[loop_->rank - 1][i] * outermost_in_row() * stage().tile_rows;
      if (!use.is_number() && !loops.stays_in_row(i)) last_across_rows[use.buffer] = program_.stages_.size() - 1;
    }
    if (step.call) return add_product(*step.call->product, loops.reduces_rows(), arrays);
    if (step.kind == Step::Kind::map) return add_map(step, arrays);
    if (step.kind == Step::Kind::reduce) return add_reduce(step, loops, arrays[0], arrays[1]);
    move(arrays[0], arrays[0].dtype == arrays[1].dtype ? arrays[1] : as_row(arrays[1], arrays[1].dtype));
  }

  Size outermost_in_row() { return loop_->sizes[loop_->rank - 1] / stage().rows; }

  bool is_row(const Strided& x) const {
    Size expected = 1;
    for (Size dim = 0; dim < loop_->rank; expected *= loop_->sizes[dim++]) {
      if (loop_->sizes[dim] > 1 && x.steps[dim] != expected) return false;
    }
    return true;
  }

  Id add_temporary(Size bytes) {
    last_across_rows.push_back(none);
    return trace_.add_buffer(Buffer::Kind::temporary, bytes);
  }

  Strided new_row(DType dtype) {
    const Size bytes = loop_->count() * element_size(dtype);
    Strided x{{add_temporary(bytes), 0, bytes / stage().rows * stage().tile_rows}, dtype, {1}};
    for (Size dim = 1; dim < loop_->rank; ++dim) x.steps[dim] = x.steps[dim - 1] * loop_->sizes[dim - 1];
    return x;
  }

  /// The array as a contiguous row of `dtype`. Gathering and converting are quick only one after the other.
  Strided as_row(Strided x, DType dtype) {
    if (!is_row(x)) x = move(new_row(x.dtype), x);
    return x.dtype == dtype || (x.dtype == boolean && dtype == uint8) ? x : move(new_row(dtype), x);
  }

  /// Where a `map` finds one of its arrays as a row in its lanes, if this stage has made that before. A mask then never
  /// comes back from its bytes.
  std::optional<Place>& known_row(const Step& step, std::size_t index) {
    const Use& use = step.uses[index];
    // The row's order, and what it repeats, come from the output.
    const Array& out = trace_.layout(step.uses[0]);
    std::optional<Place>& row =
        known_rows_[{use.buffer, use.layout, use.offset,
                     out.shape == trace_.layout(use).shape && out.contiguous ? none : step.uses[0].layout, step.lanes}];
    const Buffer& buffer = trace_.buffers[use.buffer];
    if (buffer.writes > (buffer.kind == Buffer::Kind::external ? 0 : 1)) row.reset();
    return row;
  }

  Strided move(const Strided& to, const Strided& from) {
    PoolVector<Axis> axes;
    for (Size dim = 0; dim < loop_->rank; ++dim) {
      const Axis next{dim + 1 < loop_->rank ? loop_->sizes[dim] : outermost_in_row(), to.steps[dim], from.steps[dim]};
      const Axis* inner = axes.empty() ? nullptr : &axes.back();
      if (inner != nullptr && next.to == inner->to * inner->size && next.from == inner->from * inner->size) {
        axes.back().size *= next.size;
      } else {
        axes.push_back(next);
      }
    }
    std::size_t row_axis = axes.size() - 1;
    if (axes.size() == 1) axes.push_back({1, 0, 0});
    // The first two axes are copied as a matrix. The second is the one along which the source runs, or the longest.
    const auto merit = [&](std::size_t i) {
      const Size size = axes[i].size * (i == row_axis ? stage().tile_rows : 1);
      return std::pair(axes[i].from == 1 && size >= 4, size);
    };
    std::size_t best = 1;
    for (std::size_t i = 2; i < axes.size(); ++i) best = merit(i) > merit(best) ? i : best;
    std::swap(axes[1], axes[best]);
    if (best == row_axis) row_axis = 1;
    emit(with_axes({.code = Code::move, .dtype = to.dtype, .source = from.dtype}, axes, row_axis),
         std::array{to.place, from.place});
    return to;
  }

  Instruction with_axes(Instruction instruction, std::span<const Axis> axes, std::size_t row_axis) {
    instruction.rank = axes.size();
    instruction.row_axis = row_axis;
    instruction.detail = program_.axes_.size();
    program_.axes_.insert(program_.axes_.end(), axes.begin(), axes.end());
    return instruction;
  }

  void add_map(const Step& step, std::span<const Strided> arrays) {
    Instruction instruction{
        .code = Code::row, .dtype = step.lanes, .op = step.op, .width = loop_->count() / stage().rows};
    const Strided& out = arrays[0];
    const Strided result = is_row(out) && out.dtype == step.lanes ? out : new_row(step.lanes);
    const auto is_whole = [&](const Place& place) {
      return trace_.buffers[place.base].bytes == loop_->count() * element_size(step.lanes);
    };
    PoolVector<Place> places{result.place};
    // Ops pad their arguments with zeros, and so does the program.
    std::size_t count = arrays.size();
    while (step.uses[count - 1].is_number() && step.uses[count - 1].offset == 0) --count;
    instruction.repeated = 0xfU << (count - 1);
    for (std::size_t i = 1; i < count; ++i) {
      const Strided& x = arrays[i];
      const bool repeats = x.dtype == step.lanes && std::ranges::count(x.steps, 0) == std::ssize(x.steps);
      if (repeats || (x.dtype == step.lanes && is_row(x))) {
        places.push_back(x.place);
      } else {
        std::optional<Place>& row = known_row(step, i);
        places.push_back(row ? *row : row.emplace(as_row(x, step.lanes).place));
      }
      if (repeats) instruction.repeated |= 1U << (i - 1);
      if (!repeats && is_whole(places[0]) && is_whole(places[i])) instruction.may_overwrite |= 1U << i;
    }
    emit(instruction, places);
    if (result.place.base == out.place.base) return;
    move(out, is_row(out) ? result : as_row(result, out.dtype));
    if (is_test(step.op)) known_row(step, 0) = result.place;
  }

  Instruction reduction(Reducer reducer, DType dtype, std::array<Size, 3> sizes, std::size_t row_axis) {
    const std::array<Axis, 3> axes{{{sizes[0], 0, 0}, {sizes[1], 0, 0}, {sizes[2], 0, 0}}};
    return with_axes({.code = Code::reduce, .dtype = dtype, .reducer = reducer}, axes, row_axis);
  }

  /// A place for `count` partial results of `size` elements, which a stage after this one combines into `out`.
  Place partial_results(const Strided& out, Size count, Size size, Reducer reducer) {
    const Size bytes = size * element_size(out.dtype);
    const Place parts{add_temporary(count * bytes), 0, bytes};
    last_across_rows[parts.base] = program_.stages_.size() - 1;
    totals_.push_back({reduction(reducer, out.dtype, {1, count, size}, 0), {out.place, parts}});
    return parts;
  }

  void add_reduce(const Step& step, const StepLoops& loops, const Strided& out, const Strided& x) {
    const Size inner = loops.reduced == 0 ? 1 : loop_->sizes[0];
    if (!loops.reduces_rows()) {
      return emit(reduction(step.reducer, out.dtype, {outermost_in_row(), loop_->sizes[loops.reduced], inner}, 0),
                  std::array{out.place, x.place});
    }
    const Size tiles = stage().tiles();
    emit(reduction(step.reducer, out.dtype, {1, outermost_in_row(), inner}, 1),
         std::array{tiles == 1 ? out.place : partial_results(out, tiles, inner, follow_up(step.reducer)), x.place});
  }

  void add_product(const ProductOptions& options, bool sums_rows, std::span<const Strided> arrays) {
    const Size m = sums_rows ? 1 : 2, k = 3 - m;  // their dimensions in the loop
    const auto size = [this](Size dim) { return dim == 2 ? outermost_in_row() : loop_->sizes[dim]; };
    const Strided &out = arrays[0], &a = arrays[1], &b = arrays[2];
    const std::array<Axis, 3> axes{
        {{size(m), a.steps[m], a.steps[k]}, {size(0), b.steps[k], b.steps[0]}, {size(k), 0, 0}}};
    Instruction instruction{.code = Code::product, .dtype = out.dtype, .accumulates = options.accumulate};
    PoolVector<Place> places(arrays.size());
    std::ranges::transform(arrays, places.begin(), &Strided::place);
    if (sums_rows && stage().runs() > 1) {
      const Size count = size(m) * size(0);
      const Place sum = options.accumulate ? Place{add_temporary(count * element_size(out.dtype))} : out.place;
      places[0] = partial_results({sum, out.dtype}, stage().runs(), count, Reducer::sum);
      if (std::exchange(instruction.accumulates, false)) {
        totals_.push_back(
            {{.code = Code::row, .dtype = out.dtype, .op = Op::add, .width = count}, {out.place, out.place, sum}});
      }
    }
    emit(with_axes(instruction, axes, sums_rows ? 2 : 0), places);
  }

  Program& program_;
  Trace& trace_;
  /// The first and the last step to use each buffer, and the first that is not assembled, counted in the order of work.
  struct Life {
    Id first = none, last = 0;
  };
  std::vector<Life> lives_;
  Id time_ = 0;
  /// Of the step that is being assembled.
  const Loop* loop_ = nullptr;
  std::vector<std::pair<Instruction, std::vector<Place>>> totals_;
  std::map<std::tuple<Id, Id, Size, Id, DType>, std::optional<Place>> known_rows_;
  Id numbers_buffer_ = (last_across_rows.push_back(none), trace_.add_buffer(Buffer::Kind::external, 0));
  std::unordered_map<Size, Size> offset_of_number_;
  /// Kernels tell a given array from an absent one by its storage.
  Ref<Storage> any_storage_ = Array::borrow(nullptr, uint8, {}, {}, nullptr).storage;
  Size lines_ = 0;
};

std::vector<Id> assemble(Program& program, Trace& trace, bool keeps_bits) {
  return std::move(Assembler(program, trace, schedule(trace, keeps_bits)).last_across_rows);
}

}  // namespace xgrad::detail::replay
