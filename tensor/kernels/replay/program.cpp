#include <algorithm>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/cpu/reduce_middle.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/replay/program.hpp>
#include <xgrad/tensor/kernels/simd/elementwise.hpp>
#include <xgrad/tensor/kernels/simd/move.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail::replay {
namespace {

using Code = Instruction::Code;

/// The part of an instruction's work that belongs to some rows.
struct Portion {
  const Instruction& instruction;
  const Axis* axes;
  Size rows;

  Size size(int axis) const { return axes[axis].size * (axis == instruction.row_axis ? rows : 1); }

  void move(std::byte* to, std::byte* from, int axis) const {
    if (axis == 1) {
      return mover(instruction.dtype, instruction.source)({to, axes[1].to, axes[0].to},
                                                          {from, axes[1].from, axes[0].from}, size(1), size(0));
    }
    for (Size i = 0; i < size(axis); ++i) {
      move(to + i * axes[axis].to * element_size(instruction.dtype),
           from + i * axes[axis].from * element_size(instruction.source), axis - 1);
    }
  }

  template <class T>
  void multiply(T* out, const T* a, const T* b, const T* bias, bool accumulates) const {
    const Matrix<T> left{a, axes[0].to, axes[0].from}, right{b, axes[1].to, axes[1].from};
    detail::multiply(
        Product<T>{size(0), size(1), size(2), left, right, out, size(1), {bias, 0, 1}}.adding(accumulates));
  }
};

}  // namespace

Program::Program(Trace trace, bool keeps_bits)
    : constants_(std::move(trace.constants)), generators_(std::move(trace.generators)) {
  const std::size_t recorded = trace.steps.size();
  simplify(trace);
  place(*this, trace, assemble(*this, trace, keeps_bits));
  for (const auto& [buffer, values] : constants_) bind(buffer, values.data);
  scratches_ = Array({get_num_threads() * scratch_bytes_}, uint8);
  description_ = message("  {} kernel calls, of which {} are left; arena {} bytes, and {} for each thread\n{}",
                         recorded, trace.steps.size(), arena_bytes(), scratch_bytes_, description_);
}

void Program::run() {
  // As a kernel, so that a stage masks floating-point traps, and the profiler sees it.
  static constexpr Kernel<void(Program*, const Stage*)> fused{
      "fused", [](Program* program, const Stage* stage) { program->run_stage(*stage); }};
  for (const Stage& stage : stages_) {
    if (const Instruction& first = instructions_[stage.first]; first.code == Code::call) {
      run_call(first);
    } else {
      const OpScope scope("fused");
      fused(this, &stage);
    }
  }
}

void Program::run_call(const Instruction& instruction) {
  auto& [step, arrays] = calls_[instruction.detail];
  for (Id i = 0; i < instruction.count; ++i) {
    const Place& place = places_[instruction.first + i];
    arrays[i].data = bases_[place.base] + place.offset;
  }
  const OpScope scope(step.caller);
  const auto input = [&given = arrays](std::size_t i) { return i < given.size() ? Argument(given[i]) : 0; };
  if (step.kind == Step::Kind::map)
    return kernels::apply(step.op, step.lanes, arrays[0], {input(1), input(2), input(3), input(4)});
  if (step.kind == Step::Kind::copy) return kernels::copy(arrays[0], arrays[1]);
  if (step.kind == Step::Kind::reduce) return kernels::reduce(step.reducer, arrays[0], arrays[1]);
  PoolVector<const Generator*> generators;
  for (const Id id : step.call->generators) generators.push_back(id == 0 ? &default_generator() : &generators_[id]);
  step.call->kept->repeat({arrays.data(), arrays.data() + step.outputs, generators.data()});
}

void Program::run_stage(const Stage& stage) {
  if (stage.rows == stage.tile_rows) return run_tile(stage, 0, nullptr);
  const Size runs = stage.runs();
  const Size parts =
      std::clamp<Size>(stage.rows * stage.work / (2 * grain_for(1)), 1, std::min<Size>(runs, get_num_threads()));
  if (scratches_.numel < parts * scratch_bytes_) scratches_ = Array({parts * scratch_bytes_}, uint8);
  const auto first_tile = [&](Size part) { return std::min(runs * part / parts * stage.tiles_in_run, stage.tiles()); };
  parallel_for(parts, 1, [&](Size begin, Size end) {
    for (Size tile = first_tile(begin); tile < first_tile(end); ++tile) {
      run_tile(stage, tile, scratches_.data + begin * scratch_bytes_);
    }
  });
}

inline std::byte* Program::address(const Instruction& instruction, Id index, const Tile& tile) const {
  const auto& [base, offset, tile_bytes] = places_[instruction.first + index];
  return (base == scratch ? tile.scratch : bases_[base]) + offset + tile.index * tile_bytes;
}

[[gnu::flatten]] void Program::run_tile(const Stage& stage, Size index, std::byte* own_scratch) {
  const Tile tile{index, std::min(stage.tile_rows, stage.rows - index * stage.tile_rows), own_scratch};
  for (const Instruction& instruction : std::span(instructions_).subspan(stage.first, stage.end - stage.first)) {
    if (instruction.code != Code::row) {
      run_other(instruction, stage, tile);
      continue;
    }
    visit_lanes(instruction.dtype, [&]<class T>() {
      static constexpr T zero = 0;
      const auto input = [&](Id i) {
        return i < instruction.count ? reinterpret_cast<const T*>(address(instruction, i, tile)) : &zero;
      };
      const std::array in{input(1), input(2), input(3), input(4)};
      elementwise_loops.of<T>()[instruction.op](reinterpret_cast<T*>(address(instruction, 0, tile)), in.data(),
                                                instruction.repeated, tile.rows * instruction.width);
    });
  }
}

[[gnu::noinline]] void Program::run_other(const Instruction& instruction, const Stage& stage, const Tile& tile) {
  const auto at = [&](Id i) { return i < instruction.count ? address(instruction, i, tile) : nullptr; };
  if (instruction.code == Code::tape) {
    ScalarTape& tape = tapes_[instruction.detail];
    for (Id i = 0; i < instruction.count; ++i) tape.addresses[i] = at(i);
    return tape.run();
  }
  const Portion portion{instruction, &axes_[instruction.detail], tile.rows};
  if (instruction.code == Code::move) return portion.move(at(0), at(1), instruction.rank - 1);
  if (instruction.code == Code::reduce) {
    return reduce_middle(instruction.reducer, instruction.dtype, at(0), at(1), portion.size(0), portion.size(1),
                         portion.size(2));
  }
  // A product that sums over the rows has one output for each run of tiles.
  const bool sums_rows = instruction.row_axis == 2;
  std::byte* out = sums_rows ? address(instruction, 0, {tile.index / stage.tiles_in_run, 0, nullptr}) : at(0);
  visit_real(instruction.dtype, [&]<class T>() {
    const auto input = [&](Id i) { return reinterpret_cast<const T*>(at(i)); };
    portion.multiply(reinterpret_cast<T*>(out), input(1), input(2), input(3),
                     instruction.accumulates || (sums_rows && tile.index % stage.tiles_in_run > 0));
  });
}

}  // namespace xgrad::detail::replay
