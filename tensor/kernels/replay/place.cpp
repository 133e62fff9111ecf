// Gives each temporary an address, by playing the program's allocations through once. One that lives within a single
// fused stage needs only a tile's worth of memory, in the thread's scratch. All others share the arena.

#include <map>
#include <set>
#include <xgrad/tensor/kernels/replay/program.hpp>

namespace xgrad::detail::replay {

/// Hands out offsets: the smallest gap that fits, or else the end.
class Space {
 public:
  Size take(Size bytes) {
    if (const auto fit = gaps_by_size_.lower_bound({bytes, 0}); fit != gaps_by_size_.end()) {
      const auto [room, offset] = *fit;
      remove(gaps_.find(offset));
      if (room > bytes) insert(offset + bytes, room - bytes);
      return offset;
    }
    peak_ = std::max(peak_, end_ += bytes);
    return end_ - bytes;
  }

  void give_back(Size offset, Size bytes) {
    if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) bytes += remove(next);
    if (auto before = gaps_.lower_bound(offset);
        before != gaps_.begin() && (--before)->first + before->second == offset) {
      offset = before->first;
      bytes += remove(before);
    }
    offset + bytes == end_ ? void(end_ = offset) : insert(offset, bytes);
  }

  Size peak() const { return peak_; }

 private:
  void insert(Size offset, Size bytes) {
    gaps_.emplace(offset, bytes);
    gaps_by_size_.emplace(bytes, offset);
  }
  Size remove(std::map<Size, Size>::iterator gap) {
    const auto [offset, bytes] = *gap;
    gaps_by_size_.erase({bytes, offset});
    gaps_.erase(gap);
    return bytes;
  }

  std::map<Size, Size> gaps_;
  std::set<std::pair<Size, Size>> gaps_by_size_;
  Size end_ = 0, peak_ = 0;
};

/// Where a temporary lies.
struct Home {
  /// The first and the last instruction to use it.
  Id first = none, last = 0;
  bool is_in_scratch = false;
  Size offset = 0;
  /// What it holds of its space: 0 before its first use and after its last.
  Size bytes = 0;
};

class Placer {
 public:
  Placer(Program& program, const Trace& trace, const std::vector<Id>& last_across_rows)
      : program_(program), trace_(trace), last_across_rows_(last_across_rows), homes_(trace.buffers.size()) {
    for (Id i = 0; i < program.instructions_.size(); ++i) {
      for (const Place& place : places_of(i)) homes_[place.base] = {std::min(homes_[place.base].first, i), i};
    }
    for (Id i = 0; i < program.stages_.size(); ++i) place_stage(i);
    program.arena_ = Array({arena_.peak()}, uint8);
    program.bases_[Program::arena] = program.arena_.data;

    program.base_of_.assign(trace.buffers.size(), none);
    for (Id buffer = 0; buffer < trace.buffers.size(); ++buffer) {
      if (is_temporary(buffer)) continue;
      program.base_of_[buffer] = program.bases_.size();
      program.bases_.push_back(nullptr);
    }
    for (Place& place : program.places_) {
      const Home& home = homes_[place.base];
      place = !is_temporary(place.base) ? Place{program.base_of_[place.base], place.offset, place.tile_bytes}
              : home.is_in_scratch      ? Place{Program::scratch, home.offset + place.offset}
                                        : Place{Program::arena, home.offset + place.offset, place.tile_bytes};
    }
  }

 private:
  std::span<const Place> places_of(Id instruction) const {
    return std::span(program_.places_)
        .subspan(program_.instructions_[instruction].first, program_.instructions_[instruction].count);
  }
  bool is_temporary(Id buffer) const { return trace_.buffers[buffer].kind == Buffer::Kind::temporary; }

  void place_stage(Id index) {
    const Stage& stage = program_.stages_[index];
    const bool has_tiles = stage.tiles() > 1;
    Space scratch;
    // Later tiles go through the instructions again, so the arena gets nothing back before the stage is over.
    std::vector<std::pair<Size, Size>> to_give_back;
    for (Id i = stage.first; i < stage.end; ++i) {
      for (const Place& place : places_of(i)) {
        Home& home = homes_[place.base];
        if (!is_temporary(place.base) || home.first != i || home.bytes > 0) continue;
        home.is_in_scratch = has_tiles && home.last < stage.end && last_across_rows_[place.base] != index;
        if (take_over(place.base, i, has_tiles ? index : none)) continue;
        const Size bytes = trace_.buffers[place.base].bytes;
        // Whole cache lines, and one more, so that arrays of a round size do not all fall into the same cache sets.
        home.bytes = ((home.is_in_scratch ? bytes / stage.rows * stage.tile_rows : bytes) / 64 + 1) * 64;
        home.offset = (home.is_in_scratch ? scratch : arena_).take(home.bytes);
      }
      for (const Place& place : places_of(i)) {
        Home& home = homes_[place.base];
        if (home.last != i || home.bytes == 0) continue;
        const Size bytes = std::exchange(home.bytes, 0);
        home.is_in_scratch ? scratch.give_back(home.offset, bytes)
                           : void(to_give_back.emplace_back(home.offset, bytes));
      }
      if (has_tiles && i + 1 < stage.end) continue;
      for (const auto& [offset, bytes] : to_give_back) arena_.give_back(offset, bytes);
      to_give_back.clear();
    }
    program_.scratch_bytes_ = std::max(program_.scratch_bytes_, scratch.peak());
  }

  /// Gives an instruction's output the memory of an input that it is the last to use, if there is one.
  bool take_over(Id buffer, Id instruction, Id tiled_stage) {
    const std::span<const Place> places = places_of(instruction);
    const unsigned candidates = places[0].base == buffer ? program_.instructions_[instruction].may_overwrite : 0;
    for (std::size_t i = 1; (candidates >> i) != 0; ++i) {
      Home& old = homes_[places[i].base];
      const bool is_read_by_other_tiles = tiled_stage != none && last_across_rows_[places[i].base] == tiled_stage;
      if (((candidates >> i) & 1U) == 0 || old.last != instruction || old.bytes == 0 || is_read_by_other_tiles ||
          old.is_in_scratch != homes_[buffer].is_in_scratch) {
        continue;
      }
      homes_[buffer].offset = old.offset;
      homes_[buffer].bytes = std::exchange(old.bytes, 0);
      return true;
    }
    return false;
  }

  Program& program_;
  const Trace& trace_;
  const std::vector<Id>& last_across_rows_;
  std::vector<Home> homes_;
  Space arena_;
};

void place(Program& program, const Trace& trace, const std::vector<Id>& last_across_rows) {
  const Placer placer(program, trace, last_across_rows);
}

}  // namespace xgrad::detail::replay
