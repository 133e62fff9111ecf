#pragma once

#include <algorithm>
#include <xgrad/tensor/array.hpp>

namespace xgrad::detail {

/// Visits the elements of several arrays together, a row at a time. The arrays broadcast to one shape, whose
/// dimensions are merged wherever all strides allow, so that rows are as long as they can be.
template <std::size_t count>
class Walk {
 public:
  using Addresses = std::array<std::byte*, count>;

  /// A null array stands still at a null address.
  Walk(const Shape& shape, const std::array<const Array*, count>& arrays) {
    for (std::size_t i = 0; i < count; ++i) origin_[i] = arrays[i] != nullptr ? arrays[i]->data : nullptr;
    for (std::int64_t dim = -1; dim >= -shape.size(); --dim) {
      if (shape[dim] == 1) continue;
      bool merges = rank_ > 0;
      Steps steps{};
      for (std::size_t i = 0; i < count; ++i) {
        const Array* x = arrays[i];
        if (x != nullptr && dim >= -x->dim() && x->shape[dim] != 1) steps[i] = x->strides[dim] * element_size(x->dtype);
        merges = merges && steps[i] == steps_[rank_ - 1][i] * sizes_[rank_ - 1];
      }
      if (merges) {
        sizes_[rank_ - 1] *= shape[dim];
      } else {
        sizes_[rank_] = shape[dim];
        steps_[rank_++] = steps;
      }
    }
  }

  /// The number of merged dimensions. They are counted from the innermost, the row.
  std::int64_t rank() const { return rank_; }
  std::int64_t size(std::int64_t dim) const { return sizes_[dim]; }
  /// The bytes between neighbours in one array.
  std::int64_t step(std::size_t array, std::int64_t dim = 0) const { return steps_[dim][array]; }

  /// Calls `row(addresses, length)` for the rows, or parts of rows, of elements [begin, end).
  template <class Row>
  void rows(std::int64_t begin, std::int64_t end, const Row& row) const {
    std::array<std::int64_t, Shape::max_rank> index{};
    Steps offsets{};
    const auto move = [&](std::int64_t dim, std::int64_t by) {
      index[dim] += by;
      for (std::size_t i = 0; i < count; ++i) offsets[i] += by * steps_[dim][i];
    };
    for (std::int64_t dim = 0, rest = begin; rest > 0; rest /= sizes_[dim++]) move(dim, rest % sizes_[dim]);
    while (begin < end) {
      const std::int64_t length = std::min(sizes_[0] - index[0], end - begin);
      Addresses addresses;
      for (std::size_t i = 0; i < count; ++i) addresses[i] = origin_[i] + offsets[i];
      row(addresses, length);
      begin += length;
      if (index[0] != 0) move(0, -index[0]);
      for (std::int64_t dim = 1; dim < rank_; ++dim) {
        move(dim, 1);
        if (index[dim] < sizes_[dim]) break;
        move(dim, -sizes_[dim]);
      }
    }
  }

 private:
  using Steps = std::array<std::int64_t, count>;

  std::int64_t rank_ = 0;
  Addresses origin_;
  std::array<std::int64_t, Shape::max_rank> sizes_{1};
  std::array<Steps, Shape::max_rank> steps_{};
};

}  // namespace xgrad::detail
