#pragma once

// A trace, made ready to run: assemble.cpp writes its instructions, place.cpp gives its temporaries their addresses,
// and program.cpp runs it.

#include <string>
#include <xgrad/tensor/kernels/replay/scalar_tape.hpp>
#include <xgrad/tensor/kernels/replay/trace.hpp>

namespace xgrad::detail::replay {

/// Where an instruction finds an array, `tile_bytes` further on for each tile.
struct Place {
  /// A buffer of the trace at first, and once those are placed, one of the program's `bases`.
  Id base;
  Size offset = 0;
  Size tile_bytes = 0;
};

/// A dimension of a strided copy, with steps in elements.
struct Axis {
  Size size, to, from;
};

struct Instruction {
  enum class Code : std::uint8_t {
    /// An elementwise function of contiguous rows in `dtype`.
    row,
    /// A copy from `source` to `dtype`, along `axes`.
    move,
    /// A reduction of the middle one of three `axes`.
    reduce,
    /// A matrix product. Its `axes` are m and the steps of `a`, n and those of `b`, and k.
    product,
    tape,
    call,
  };

  Code code;
  DType dtype{};
  DType source{};
  Op op{};
  Reducer reducer{};
  /// One bit for each input of a `row` that is one number.
  std::uint8_t repeated = 0;
  /// One bit for each place that may be the very same as the first, which is the output.
  std::uint8_t may_overwrite = 0;
  /// A product adds to what its output holds.
  bool accumulates = false;
  /// Of its axes: how many they are, and the one whose size is that of one row.
  std::uint8_t rank = 0, row_axis = 0;
  /// Its first axis, its tape or its call.
  Id detail = 0;
  /// Its places.
  Id first = 0, count = 0;
  /// The elements in one row of a `row`.
  Size width = 0;
};

/// Instructions that run on one tile of rows after another. With one row, they just run in their order.
struct Stage {
  Id first = 0, end = 0;
  Size rows = 1, tile_rows = 1;
  /// The elements that one row takes through all the instructions.
  Size work = 0;
  /// One thread takes this many tiles in their order, so a product that sums over rows leaves one result for all.
  Size tiles_in_run = 1;

  Size tiles() const { return (rows + tile_rows - 1) / tile_rows; }
  Size runs() const { return (tiles() + tiles_in_run - 1) / tiles_in_run; }
};

/// A step that runs through its own kernel, with arrays that only lack their addresses.
struct PreparedCall {
  Step step;
  std::vector<Array> arrays;
};

class Program {
 public:
  /// See `schedule` for `keeps_bits`.
  Program(Trace trace, bool keeps_bits);

  /// Says where an external buffer or a result lies, for the runs from now on.
  void bind(Id buffer, std::byte* address) { bases_[base_of_[buffer]] = address; }
  /// It allocates nothing, unless the number of threads has grown.
  void run();

  const std::vector<Generator>& generators() const { return generators_; }
  Size arena_bytes() const { return arena_.numel; }
  /// The counts, and a line for each of the first stages.
  const std::string& description() const { return description_; }

 private:
  friend class Assembler;
  friend class Placer;
  /// The first two `bases_`. Each thread has a scratch of its own, for what lives only while a tile is worked on.
  static constexpr Id arena = 0, scratch = 1;

  struct Tile {
    Size index, rows;
    std::byte* scratch;
  };

  std::byte* address(const Instruction& instruction, Id index, const Tile& tile) const;
  void run_call(const Instruction& instruction);
  void run_stage(const Stage& stage);
  void run_tile(const Stage& stage, Size index, std::byte* own_scratch);
  void run_other(const Instruction& instruction, const Stage& stage, const Tile& tile);

  std::vector<Stage> stages_;
  std::vector<Instruction> instructions_;
  std::vector<Place> places_;
  std::vector<Axis> axes_;
  std::vector<ScalarTape> tapes_;
  std::vector<PreparedCall> calls_;
  std::vector<Size> numbers_;
  std::vector<std::pair<Id, Array>> constants_;
  std::vector<Generator> generators_;

  std::vector<Id> base_of_;
  std::vector<std::byte*> bases_{nullptr, nullptr};
  Array arena_, scratches_;
  Size scratch_bytes_ = 0;
  std::string description_;
};

/// Fills the program's stages and instructions. It returns the last stage in which each buffer is used across rows.
std::vector<Id> assemble(Program& program, Trace& trace, bool keeps_bits);
/// Turns the buffers in its places into bases and offsets, and makes the arena.
void place(Program& program, const Trace& trace, const std::vector<Id>& last_across_rows);

}  // namespace xgrad::detail::replay
