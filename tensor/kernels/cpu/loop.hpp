#pragma once

// The one way to visit the elements of strided arrays.

#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {

/// Nested loops over up to five arrays that broadcast to one shape. Dimensions are counted from the innermost, and are
/// merged wherever all strides allow.
struct Loop {
  static constexpr std::size_t most_arrays = 5;
  using Arrays = std::array<const Array*, most_arrays>;
  using Addresses = std::array<std::byte*, most_arrays>;
  using Sizes = std::array<std::int64_t, Shape::max_rank>;

  /// The dimensions take the order of the first array's memory. A null array stands still at a null address.
  Loop(const Shape& shape, const Arrays& arrays);

  /// The number of positions.
  std::int64_t count() const {
    std::int64_t product = 1;
    for (std::int64_t dim = 0; dim < rank; ++dim) product *= sizes[dim];
    return product;
  }

  /// Calls `visit(addresses, coordinates)` at positions [begin, end).
  template <class Visit>
  void for_each(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    Sizes index{};
    Addresses at = origin;
    const auto move = [&](std::int64_t dim, std::int64_t by) {
      index[dim] += by;
      for (std::size_t i = 0; i < most_arrays; ++i) at[i] += by * steps[dim][i];
    };
    for (std::int64_t dim = 0, rest = begin; rest > 0; rest /= sizes[dim++]) move(dim, rest % sizes[dim]);
    while (begin < end) {
      visit(at, index);
      if (++begin == end) break;
      std::int64_t dim = 0;
      for (; index[dim] + 1 == sizes[dim]; ++dim) move(dim, -index[dim]);
      move(dim, 1);
    }
  }

  /// At least 1.
  std::int64_t rank = 0;
  Sizes sizes;
  /// The bytes between neighbours, by dimension and array.
  std::array<std::array<std::int64_t, most_arrays>, Shape::max_rank> steps;
  Addresses origin;
};

/// Cuts elementwise work into blocks that stay in the first-level cache, and shows each array's part of a block as one
/// contiguous row in the dtype that is wanted. A block is a piece of a long row, many short rows together, or a tile
/// where an array is transposed. Array 0 is the output.
class Block {
 public:
  /// Calls `body(block)` for each block, on several threads if each gets `grain` elements. None may be empty.
  template <class Body>
  static void for_each(const Loop::Arrays& arrays, std::int64_t grain, const Body& body) {
    const Plan plan(arrays);
    parallel_for(plan.blocks.count(), grain / plan.block_size + 1, [&](std::int64_t begin, std::int64_t end) {
      Block block(plan);
      plan.blocks.for_each(begin, end, [&](const Loop::Addresses& at, const Loop::Sizes& index) {
        block.go_to(at, index);
        body(block);
      });
    });
  }

  std::int64_t size() const { return size_; }
  /// Whether an input is the same element all over the block. Then `read` gives that one.
  bool repeats(std::size_t array) const { return plan_.repeats[array]; }
  const void* read(std::size_t array, DType dtype);
  /// Where to compute the output, and then the call that puts it in its place.
  void* destination(DType dtype) { return is_row(0, dtype) ? at_[0] : buffers_[0].data(); }
  void write(const void* values, DType dtype);
  /// Copies input 1 to the output.
  void copy();

 private:
  static constexpr std::int64_t capacity = 1024;
  using Buffer = std::array<std::byte, capacity * sizeof(double)>;

  struct Plan {
    explicit Plan(const Loop::Arrays& given);

    Loop::Arrays arrays;
    /// Over the elements, and over the blocks.
    Loop elements, blocks;
    /// The sizes of a whole block, in the first `rank` dimensions of `elements`.
    std::int64_t rank = 0;
    Loop::Sizes sizes;
    std::int64_t block_size = 1;
    std::array<bool, Loop::most_arrays> repeats{};
  };

  /// The elements of a block somewhere in memory, with steps in elements.
  struct Place {
    std::byte* data;
    DType dtype;
    Loop::Sizes steps;
  };

  explicit Block(const Plan& plan) : plan_(plan) {}  // NOLINT(cppcoreguidelines-pro-type-member-init)
  void go_to(const Loop::Addresses& at, const Loop::Sizes& index);
  bool is_contiguous(std::size_t array) const;
  bool is_row(std::size_t array, DType dtype) const;
  Place in_array(std::size_t array) const;
  Place in_row(const void* data, DType dtype) const;
  void move(const Place& to, const Place& from) const;

  const Plan& plan_;
  Loop::Addresses at_;
  Loop::Sizes sizes_;
  std::int64_t size_ = 0;
  /// Where each buffer was last filled from. A broadcast input is often the same in the next block.
  Loop::Addresses buffered_{};
  alignas(64) std::array<Buffer, Loop::most_arrays> buffers_;
  /// Between gathering and converting.
  alignas(64) Buffer spare_;
};

}  // namespace xgrad::detail
