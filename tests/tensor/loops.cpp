// The one elementwise loop and the one reduction, on seeded layouts and dtypes, against loops over plain vectors.

#include <algorithm>
#include <numeric>
#include <random>
#include <xgrad/nn/functional/linear.hpp>

#include "support/check.hpp"

namespace {

using xg::Tensor;

class Layouts {
 public:
  explicit Layouts(unsigned seed) : random_(seed) {}

  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(random_() % count); }
  xg::DType dtype() { return static_cast<xg::DType>(1 + below(7)); }

  /// Short, medium and long dimensions in any order.
  xg::Shape shape() {
    constexpr std::array sizes{1, 2, 3, 3, 5, 8, 9, 17, 33, 70, 260, 1030};
    xg::Shape sizes_drawn;
    for (std::int64_t rank = below(6); rank > 0; --rank) {
      const std::int64_t size = sizes.at(below(sizes.size()));
      if (sizes_drawn.numel() * size < 100000) sizes_drawn.push_back(size);
    }
    return sizes_drawn;
  }

  /// Small whole numbers, permuted, with gaps, and perhaps broadcast.
  Tensor tensor(const xg::Shape& shape, xg::DType type, bool may_broadcast) {
    xg::Dims order, inverse;
    for (std::int64_t dim = 0; dim < shape.size(); ++dim) order.push_back(dim), inverse.push_back(0);
    if (below(2) == 0) std::shuffle(order.begin(), order.end(), random_);
    xg::Shape stored;
    for (const std::int64_t dim : order) {
      inverse[dim] = stored.size();
      stored.push_back(may_broadcast && below(4) == 0 ? 1 : shape[dim] + (below(5) == 0 ? 1 : 0));
    }
    Tensor x = xg::randint(4, stored, {.dtype = type}).permute(inverse);
    for (std::int64_t dim = 0; dim < shape.size(); ++dim) x = x.narrow(dim, 0, std::min(x.size(dim), shape[dim]));
    return x.expand(shape);
  }

 private:
  std::mt19937 random_;
};

/// Where each element lies, by its coordinates and the strides.
std::vector<std::int64_t> offsets(const xg::Shape& shape, const xg::Shape& strides) {
  std::vector<std::int64_t> all{0};
  for (std::int64_t dim = 0; dim < shape.size(); ++dim) {
    std::vector<std::int64_t> longer;
    for (const std::int64_t start : all) {
      for (std::int64_t i = 0; i < shape[dim]; ++i) longer.push_back(start + i * strides[dim]);
    }
    all = std::move(longer);
  }
  return all;
}

template <class... T>
std::vector<double> elements_as(const Tensor& x) {
  std::vector<double> values;
  const auto read = [&](const auto* data) {
    for (const std::int64_t offset : offsets(x.shape(), x.strides()))
      values.push_back(static_cast<double>(data[offset]));
  };
  ((x.dtype() == xg::dtype_of<T> ? read(x.data_ptr<const T>()) : void()), ...);
  return values;
}

std::vector<double> elements(const Tensor& x) {
  return elements_as<std::uint8_t, std::int32_t, std::int64_t, xg::Half, xg::BFloat16, float, double>(x);
}

}  // namespace

TEST_CASE("elementwise ops and copies take every layout and dtype") {
  test::on_every_simd_target([] {
    for (unsigned seed = 0; seed < 200; ++seed) {
      Layouts draw(seed);
      const xg::Shape shape = draw.shape();
      const Tensor a = draw.tensor(shape, draw.dtype(), true);
      const Tensor b = draw.tensor(shape, seed % 2 == 0 ? a.dtype() : draw.dtype(), true);
      const Tensor target = draw.tensor(shape, seed % 3 == 0 ? a.dtype() : xg::float32, false);
      CAPTURE(seed, shape, a.strides(), b.strides(), target.strides());
      std::vector<double> expected = elements(a);
      CHECK(test::distance(elements(target.copy_(a)), expected) == 0);
      const std::vector<double> other = elements(b);
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] *= other[i];
      CHECK(test::distance(elements(a * b), expected) == 0);
      if (target.is_floating_point()) CHECK(test::distance(elements(target.mul_(b)), expected) == 0);
    }
  });
}

TEST_CASE("reductions take every layout and dtype") {
  test::on_every_simd_target([] {
    for (unsigned seed = 0; seed < 200; ++seed) {
      Layouts draw(seed);
      const Tensor x = draw.tensor(draw.shape(), draw.dtype(), true);
      xg::Dims dims;
      for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
        if (draw.below(2) == 0) dims.push_back(dim);
      }
      CAPTURE(seed, x.shape(), x.strides(), dims);
      const Tensor sums = x.sum(dims, true);
      std::vector<double> total(sums.numel()), squares(sums.numel()), largest(sums.numel());
      const std::vector<double> values = elements(x);
      const std::vector<std::int64_t> places = offsets(x.shape(), sums.expand_as(x).strides());
      for (std::size_t i = 0; i < values.size(); ++i) {
        total[places[i]] += values[i];
        squares[places[i]] += values[i] * values[i];
        largest[places[i]] = std::max(largest[places[i]], values[i]);
      }
      CHECK(test::distance(sums.flatten(), xg::from_vector(total).to(sums.dtype())) == 0);
      CHECK(test::distance(x.amax(dims), largest) == 0);
      if (x.dtype() >= xg::float32)
        CHECK(test::distance(x.norm(2, dims).flatten(), xg::from_vector(squares).sqrt()) < 1e-4);
    }
  });
}

TEST_CASE("no dtype is widened as a whole") {
  const Tensor bytes = xg::ones({1 << 22}, {.dtype = xg::uint8});
  const Tensor halves = xg::ones({1 << 10, 1 << 12}, {.dtype = xg::bfloat16});
  const Tensor integers = xg::ones({128, 128}, {.dtype = xg::int64});
  const auto extra_bytes = [](const std::function<void()>& work) {
    xg::empty_cache();
    const std::int64_t before = xg::memory_stats().allocated;
    work();
    return xg::memory_stats().peak - before;
  };
  CHECK(extra_bytes([&] { bytes + bytes; }) == 1 << 22);
  CHECK(extra_bytes([&] { bytes.sum(), halves.sum(), halves.sum(0), halves.t().amax(0); }) < 1 << 20);
  CHECK(extra_bytes([&] { integers.matmul(integers); }) == 128 * 128 * 8);
}

TEST_CASE("the profiler sees the kernels under the ops") {
  const Tensor x = xg::ones({4, 8});
  const xg::Profiler profiler;
  x.exp().matmul(x.t());
  const std::vector<xg::ProfileEntry> kernels = profiler.kernels();
  REQUIRE(kernels.size() == 2);
  CHECK(std::ranges::find(kernels, "apply", &xg::ProfileEntry::name)->bytes == 2 * 32 * 4);
  CHECK(std::ranges::find(kernels, "batched_product", &xg::ProfileEntry::name)->calls == 1);
}

TEST_CASE("long lines are ordered as a stable sort orders them, and their marks are found") {
  xg::manual_seed(5);
  for (const xg::DType dtype : {xg::int64, xg::bfloat16, xg::float32, xg::float64}) {
    for (const int length : {100, 128, 3000}) {
      const Tensor x = (xg::randn({length}) * xg::exp(3 * xg::randn({length}))).to(dtype);
      const std::vector<double> values = x.to_vector<double>();
      for (const bool descending : {false, true}) {
        std::vector<std::int64_t> order(length);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return descending ? -values[i] : values[i]; });
        CHECK(x.argsort({.descending = descending}).to_vector<std::int64_t>() == order);
        for (const int k : {length / 2, 5, 1}) {
          order.resize(k);
          CHECK(x.topk(k, {.largest = descending}).indices.to_vector<std::int64_t>() == order);
        }
      }
      std::vector<std::int64_t> marked;
      for (int i = 0; i < length; ++i) {
        if (values[i] > 0) marked.insert(marked.end(), {i / (length / 2), 0, i % (length / 2)});
      }
      CHECK((x > 0).view({2, 1, -1}).nonzero().to_vector<std::int64_t>() == marked);
    }
  }
}

TEST_CASE("products with a side of one element equal their sums") {
  xg::manual_seed(6);
  for (const int m : {1, 15, 16, 100}) {
    for (const int k : {1, 3, 15, 40}) {
      const Tensor a = xg::randint(-3, 4, {m, k}, {.dtype = xg::float32});
      const Tensor b = xg::randint(-3, 4, {k}, {.dtype = xg::float32});
      CHECK(a.mv(b).equal((a * b).sum(1)));
      CHECK(a.t().contiguous().t().mv(b).equal((a * b).sum(1)));
      CHECK(xg::nn::linear(a, b.unsqueeze(0), xg::ones({1})).equal((a * b).sum(1, true) + 1));
    }
  }
}
