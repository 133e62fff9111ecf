#include <algorithm>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/cpu/loop.hpp>
#include <xgrad/tensor/kernels/simd/move.hpp>

namespace xgrad::detail {

Loop::Loop(const Shape& shape, const Arrays& arrays) {  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (std::size_t i = 0; i < most_arrays; ++i) origin[i] = arrays[i] != nullptr ? arrays[i]->data : nullptr;
  std::int64_t count = 0;
  for (std::int64_t dim = -1; dim >= -shape.size(); --dim) {
    if (shape[dim] == 1) continue;
    std::array<std::int64_t, most_arrays> own{};
    for (std::size_t i = 0; i < most_arrays; ++i) {
      const Array* x = arrays[i];
      if (x != nullptr && dim >= -x->dim() && x->shape[dim] != 1) own[i] = x->strides[dim] * element_size(x->dtype);
    }
    std::int64_t place = count++;
    for (; place > 0 && steps[place - 1][0] > own[0]; --place) {
      sizes[place] = sizes[place - 1];
      steps[place] = steps[place - 1];
    }
    sizes[place] = shape[dim];
    steps[place] = own;
  }
  for (std::int64_t dim = 0; dim < count; ++dim) {
    bool merges = rank > 0;
    for (std::size_t i = 0; merges && i < most_arrays; ++i)
      merges = steps[dim][i] == steps[rank - 1][i] * sizes[rank - 1];
    if (merges) {
      sizes[rank - 1] *= sizes[dim];
    } else {
      sizes[rank] = sizes[dim];
      steps[rank++] = steps[dim];
    }
  }
  if (rank > 0) return;
  rank = sizes[0] = 1;
  steps[0] = {};
}

Block::Plan::Plan(const Loop::Arrays& given) : arrays(given), elements(given[0]->shape, given), blocks(elements) {
  std::int64_t widest_row = capacity;
  for (std::size_t i = 1; i < arrays.size() && widest_row == capacity; ++i) {
    if (arrays[i] == nullptr || elements.steps[0][i] <= element_size(arrays[i]->dtype)) continue;
    // A transposed input has its neighbours along another dimension, of which a block must take a whole cache line.
    for (std::int64_t dim = 1; dim < elements.rank; ++dim) {
      if (elements.steps[dim][i] != element_size(arrays[i]->dtype) || elements.sizes[0] < 4) continue;
      std::swap(elements.sizes[1], elements.sizes[dim]);
      std::swap(elements.steps[1], elements.steps[dim]);
      widest_row = capacity / std::min<std::int64_t>(elements.sizes[1], 32) / 16 * 16;
      blocks = elements;
      break;
    }
  }
  // A long row is a block of its own, which then needs no gathering.
  while (rank < elements.rank &&
         (rank == 0 || (block_size <= capacity / 2 && (widest_row < capacity || sizes[0] < 256)))) {
    sizes[rank] = std::min(elements.sizes[rank], rank == 0 ? widest_row : capacity / block_size);
    block_size *= sizes[rank];
    blocks.sizes[rank] = (elements.sizes[rank] + sizes[rank] - 1) / sizes[rank];
    for (std::int64_t& step : blocks.steps[rank]) step *= sizes[rank];
    ++rank;
  }
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    repeats[i] =
        std::all_of(elements.steps.begin(), elements.steps.begin() + rank, [i](auto& step) { return step[i] == 0; });
  }
}

void Block::go_to(const Loop::Addresses& at, const Loop::Sizes& index) {
  at_ = at;
  const std::int64_t size_before = std::exchange(size_, 1);
  for (std::int64_t dim = 0; dim < plan_.rank; ++dim) {
    const std::int64_t size = std::min(plan_.sizes[dim], plan_.elements.sizes[dim] - index[dim] * plan_.sizes[dim]);
    if (size_before == 0 || size != sizes_[dim]) buffered_ = {};
    size_ *= sizes_[dim] = size;
  }
}

bool Block::is_contiguous(std::size_t array) const {
  std::int64_t expected = element_size(plan_.arrays[array]->dtype);
  for (std::int64_t dim = 0; dim < plan_.rank; expected *= sizes_[dim++]) {
    if (sizes_[dim] > 1 && plan_.elements.steps[dim][array] != expected) return false;
  }
  return true;
}

bool Block::is_row(std::size_t array, DType dtype) const {
  const DType own = plan_.arrays[array]->dtype;
  return (own == dtype || (array > 0 && own == boolean && dtype == uint8)) && (repeats(array) || is_contiguous(array));
}

Block::Place Block::in_array(std::size_t array) const {
  Place place{at_[array], plan_.arrays[array]->dtype, {}};
  const int shift = std::countr_zero(static_cast<unsigned>(element_size(place.dtype)));
  for (std::int64_t dim = 0; dim < plan_.rank; ++dim) place.steps[dim] = plan_.elements.steps[dim][array] >> shift;
  return place;
}

Block::Place Block::in_row(const void* data, DType dtype) const {
  Place place{static_cast<std::byte*>(const_cast<void*>(data)), dtype, {1}};
  for (std::int64_t dim = 1; dim < plan_.rank; ++dim) place.steps[dim] = place.steps[dim - 1] * sizes_[dim - 1];
  return place;
}

/// The first dimension and another, the transposed or the longest, make a matrix, and the rest count matrices.
void Block::move(const Place& to, const Place& from) const {
  const Mover move_matrix = mover(to.dtype, from.dtype);
  if (plan_.rank == 2) {
    return move_matrix({to.data, to.steps[1], to.steps[0]}, {from.data, from.steps[1], from.steps[0]}, sizes_[1],
                       sizes_[0]);
  }
  const bool transposes = plan_.rank > 1 && sizes_[1] >= 4 && from.steps[1] == 1;
  const std::int64_t down =
      transposes ? 1 : std::max_element(sizes_.begin() + 1, sizes_.begin() + plan_.rank) - sizes_.begin();
  const std::int64_t rows = plan_.rank > 1 ? sizes_[down] : 1;
  Loop::Sizes index{};
  for (std::int64_t done = 0, to_offset = 0, from_offset = 0; done < size_; done += rows * sizes_[0]) {
    move_matrix({to.data + to_offset * element_size(to.dtype), to.steps[down], to.steps[0]},
                {from.data + from_offset * element_size(from.dtype), from.steps[down], from.steps[0]}, rows, sizes_[0]);
    for (std::int64_t dim = 1; dim < plan_.rank; ++dim) {
      if (dim == down) continue;
      const std::int64_t by = index[dim] + 1 < sizes_[dim] ? 1 : -index[dim];
      index[dim] += by;
      to_offset += by * to.steps[dim];
      from_offset += by * from.steps[dim];
      if (by == 1) break;
    }
  }
}

const void* Block::read(std::size_t array, DType dtype) {
  if (is_row(array, dtype)) return at_[array];
  std::byte* row = buffers_[array].data();
  if (std::exchange(buffered_[array], at_[array]) == at_[array]) return row;
  const DType own = plan_.arrays[array]->dtype;
  std::byte* gathered = at_[array];
  if (!repeats(array) && !is_contiguous(array)) {
    gathered = own == dtype ? row : spare_.data();
    move(in_row(gathered, own), in_array(array));
  }
  if (gathered != row) convert(row, dtype, 1, gathered, own, 1, repeats(array) ? 1 : size_);
  return row;
}

void Block::write(const void* values, DType dtype) {
  if (values == at_[0]) return;
  const DType own = plan_.arrays[0]->dtype;
  if (is_contiguous(0)) return convert(at_[0], own, 1, values, dtype, 1, size_);
  if (own != dtype) convert(spare_.data(), own, 1, values, dtype, 1, size_);
  move(in_array(0), in_row(own != dtype ? spare_.data() : values, own));
}

void Block::copy() {
  const DType to = plan_.arrays[0]->dtype;
  const DType from = plan_.arrays[1]->dtype;
  if (to != from && !repeats(1)) return write(read(1, from), from);
  move(in_array(0), repeats(1) ? Place{in_row(read(1, to), to).data, to, {}} : in_array(1));
}

}  // namespace xgrad::detail
