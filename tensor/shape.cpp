#include <algorithm>
#include <ostream>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad {

void Shape::insert(std::int64_t position, std::int64_t value) {
  reserve(rank_ + 1);
  for (std::int64_t i = rank_++; i > position; --i) values_[i] = values_[i - 1];
  values_[position] = value;
}

void Shape::erase(std::int64_t position) {
  --rank_;
  for (std::int64_t i = position; i < rank_; ++i) values_[i] = values_[i + 1];
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

namespace detail {

void fail_too_many_dimensions(std::int64_t rank) {
  fail("shape: {} dimensions are more than the {} that a tensor can have", rank, Shape::max_rank);
}

void fail_dim(const char* op, std::int64_t dim, std::int64_t rank) {
  const std::int64_t extent = std::max<std::int64_t>(rank, 1);
  fail("{}: dimension {} is out of range [{}, {}]", op, dim, -extent, extent - 1);
}

unsigned dim_mask(const char* op, const Shape& dims, std::int64_t rank) {
  const unsigned all = (1U << rank) - 1;
  if (dims.empty()) return all;
  unsigned mask = 0;
  for (const std::int64_t dim : dims) {
    const unsigned bit = 1U << wrap_dim(op, dim, rank);
    if ((mask & bit) != 0) fail("{}: dimension {} is repeated in {}", op, dim, dims);
    mask |= bit;
  }
  return mask & all;
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (std::int64_t i = -std::min(a.size(), b.size()); i < 0; ++i) {
    if (a[i] != b[i] && a[i] != 1 && b[i] != 1) {
      fail("{}: cannot broadcast {} with {}: sizes {} and {} differ", op, a, b, a[i], b[i]);
    }
    result[i] = a[i] == 1 ? b[i] : a[i];
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  for (std::int64_t i = -from.size(); i < 0; ++i) {
    if (from[i] != to[i] && from[i] != 1) return false;
  }
  return true;
}

Shape infer_shape(const char* op, const Shape& wanted, std::int64_t numel) {
  Shape shape = wanted;
  std::int64_t* unknown = nullptr;
  std::int64_t known = 1;
  for (std::int64_t& size : shape) {
    if (size == -1 && unknown == nullptr) {
      unknown = &size;
    } else if (size < 0) {
      fail("{}: shape {} is invalid: only one size may be -1, and none less", op, wanted);
    } else if (__builtin_mul_overflow(known, size, &known)) {
      fail("{}: the size of shape {} overflows", op, wanted);
    }
  }
  if (unknown != nullptr && known == 0 && numel == 0) fail("{}: the -1 in shape {} could be any size", op, wanted);
  if (unknown != nullptr ? known == 0 || numel % known != 0 : known != numel) {
    fail("{}: shape {} cannot hold {} elements", op, wanted, numel);
  }
  if (unknown != nullptr) *unknown = numel / known;
  return shape;
}

std::int64_t span(const Shape& shape, const Shape& strides) {
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0) return 0;
    last += (shape[i] - 1) * strides[i];
  }
  return last + 1;
}

}  // namespace detail
}  // namespace xgrad
