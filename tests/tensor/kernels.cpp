#include <cmath>
#include <limits>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>

#include "support/check.hpp"

namespace {

using Size = std::int64_t;

/// A random matrix by rows or by columns, inside a larger one.
xg::Tensor padded_matrix(Size rows, Size columns, bool by_columns, xg::DType dtype) {
  if (by_columns) return padded_matrix(columns, rows, false, dtype).t();
  return xg::randn({rows, columns + 3}, {.dtype = dtype}).narrow(1, 1, columns);
}

/// The product from its definition, with no matrix kernel.
xg::Tensor defined_product(const xg::Tensor& a, const xg::Tensor& b) {
  return (a.to(xg::float64).unsqueeze(2) * b.to(xg::float64)).sum(1);
}

double largest_gap(const xg::Tensor& a, const xg::Tensor& b) { return (a - b).abs().max().item<double>(); }

template <class T>
void check_product(Size m, Size n, Size k, int variant) {
  const xg::Tensor a = padded_matrix(m, k, variant % 2 == 1, xg::dtype_of<T>);
  const xg::Tensor b = padded_matrix(k, n, variant / 2 % 2 == 1, xg::dtype_of<T>);
  const xg::Tensor frame = xg::randn({m + 1, n + 2}, {.dtype = xg::dtype_of<T>});
  const xg::Tensor out = frame.narrow(0, 0, m).narrow(1, 1, n);
  const std::vector<xg::Tensor> starts{xg::Tensor(), out, xg::randn_like(out[0]).expand({m, n}),
                                       xg::randn_like(out.narrow(1, 0, 1)).expand({m, n})};
  const xg::Tensor& start = starts[variant / 4 % 4];
  const xg::Tensor expected = frame.to(xg::float64).clone();
  expected.narrow(0, 0, m).narrow(1, 1, n) = start.defined() ? defined_product(a, b) + start : defined_product(a, b);

  const auto matrix = [](const xg::Tensor& x) {
    return x.defined() ? xg::detail::Matrix<T>{x.data_ptr<T>(), x.stride(0), x.stride(1)} : xg::detail::Matrix<T>{};
  };
  xg::detail::multiply<T>({m, n, k, matrix(a), matrix(b), out.data_ptr<T>(), n + 2, matrix(start)});
  CAPTURE(m, n, k, variant, sizeof(T));
  CHECK(largest_gap(frame, expected) < 10 * static_cast<double>(k) * std::numeric_limits<T>::epsilon());
}

/// The largest error of `op`, in units of the last place, against a function in long double.
template <class T>
double worst_error(xg::Tensor (*op)(const xg::Tensor&), long double (*exact)(long double), const xg::Tensor& points) {
  const std::vector<T> x = points.to_vector<T>();
  const std::vector<T> y = op(points.to(xg::dtype_of<T>)).template to_vector<T>();
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double expected = exact(x[i]);
    const auto error = static_cast<double>(std::abs((y[i] - expected) / expected) / std::numeric_limits<T>::epsilon());
    if (!(error <= worst)) worst = error;
  }
  return worst;
}

}  // namespace

TEST_CASE("a product is right for every layout, start and edge of a tile") {
  const std::vector<Size> sizes{1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 19, 31, 33, 64, 67};
  const auto any_size = [&] { return sizes[xg::randint(std::ssize(sizes), {1}).item<Size>()]; };
  test::on_every_simd_target([&] {
    xg::manual_seed(1);
    for (int variant = 0; variant < 160; ++variant) {
      const Size m = any_size();
      const Size n = any_size();
      const Size k = any_size();
      check_product<float>(m, n, k, variant);
      check_product<double>(m, n, k, variant);
    }
    // Several blocks of rows, several passes in depth, streaming, prefetching and dot products.
    for (int variant = 0; variant < 16; ++variant) {
      check_product<float>(270, 9, 20, variant);
      check_product<float>(20, 131, 300, variant);
      check_product<float>(5, 150, 290, variant);
      check_product<double>(53, 6, 280, variant);
    }
  });
}

TEST_CASE("a large product, which OpenBLAS takes, is right on any number of threads") {
  xg::manual_seed(2);
  const xg::Tensor probe = xg::randn({530, 1}, {.dtype = xg::float64});
  for (int variant = 0; variant < 4; ++variant) {
    const xg::Tensor a = padded_matrix(610, 700, variant % 2 == 1, xg::float32);
    const xg::Tensor b = padded_matrix(700, 530, variant / 2 == 1, xg::float32);
    const xg::Tensor expected = defined_product(a, defined_product(b, probe));
    test::with_threads(1 + variant % 3,
                       [&] { CHECK(largest_gap(defined_product(a.matmul(b), probe), expected) < 0.01); });
  }
}

TEST_CASE("elementary functions are good to a few units in the last place") {
  struct Row {
    const char* name;
    xg::Tensor (*op)(const xg::Tensor&);
    long double (*exact)(long double);
    double low, high;
  };
  const std::vector<Row> rows{
      {"exp", xg::exp, expl, -87, 88},
      {"expm1", xg::expm1, expm1l, -30, 88},
      {"log", xg::log, logl, 0, 1e30},
      {"log1p", xg::log1p, log1pl, -0.999, 1e6},
      {"tanh", xg::tanh, tanhl, -12, 12},
      {"erf", xg::erf, erfl, -6, 6},
      {"sin", xg::sin, sinl, -3, 3},
      {"cos", xg::cos, cosl, -1.5, 1.5},
      {"log2", xg::log2, log2l, 0, 1e30},
      {"log2", xg::log2, log2l, 0.5, 2},
      {"log10", xg::log10, log10l, 0, 1e30},
      {"tan", xg::tan, tanl, -30000, 30000},
      {"asin", xg::asin, asinl, -1, 1},
      {"acos", xg::acos, acosl, -1, 1},
      {"atan", xg::atan, atanl, -1e4, 1e4},
      {"sinh", xg::sinh, sinhl, -89, 89},
      {"cosh", xg::cosh, coshl, -89, 89},
      {"x^1.5", [](auto& x) { return x.pow(1.5); }, [](auto x) { return powl(x, 1.5); }, 0, 1e20},
      {"1.375^x", [](auto& x) { return xg::pow(1.375, x); }, [](auto x) { return powl(1.375, x); }, -270, 270},
      {"atan2", [](auto& x) { return x.atan2(-3); }, [](auto x) { return atan2l(x, -3); }, -50, 50},
      {"atan2", [](auto& x) { return x.atan2(3); }, [](auto x) { return atan2l(x, 3); }, -50, 50},
      {"x % 0.375", [](auto& x) { return x % 0.375; }, [](auto x) { return fmodl(x, 0.375); }, 0, 1e8},
      {"sigmoid", xg::sigmoid, [](long double x) { return 1 / (1 + expl(-x)); }, -80, 30}};
  // Evenly over the range, and at every scale towards 0.
  xg::manual_seed(3);
  const xg::Tensor even = xg::rand({2001}, {.dtype = xg::float64});
  const xg::Tensor shrink = xg::cat({xg::ones_like(even), xg::exp(-20 * xg::rand_like(even))});
  test::on_every_simd_target([&] {
    for (const Row& row : rows) {
      const xg::Tensor points = (row.low + (row.high - row.low) * even.repeat({2})) * shrink;
      CAPTURE(row.name);
      CHECK(worst_error<float>(row.op, row.exact, points) <= 4);
      CHECK(worst_error<double>(row.op, row.exact, points) <= 4);
    }
  });
}

TEST_CASE("the extremes of a row of infinities are infinite") {
  test::on_every_simd_target([] {
    for (const int count : {1, 16, 1000}) {
      CHECK(xg::full({count}, -INFINITY).amax().item<float>() == -INFINITY);
      CHECK(xg::full({count}, INFINITY, {.dtype = xg::float64}).amin().item<float>() == INFINITY);
    }
  });
}

TEST_CASE("16-bit floats widen exactly and narrow to the nearest, ties to even") {
  const auto count_faults = []<class T>(T value, int finite_patterns) {
    int faults = 0;
    for (int bits = 0; bits + 1 < finite_patterns; ++bits) {
      value.bits = static_cast<std::uint16_t>(bits + 1);
      const float above = value;
      value.bits = static_cast<std::uint16_t>(bits);
      const float below = value;
      const float middle = below + (above - below) / 2;
      const bool right = below < above && T(below).bits == bits && T(-below).bits == (bits | 0x8000) &&
                         T(middle).bits == bits + bits % 2 && T(std::nextafter(middle, 0.0F)).bits == bits &&
                         T(std::nextafter(middle, above)).bits == bits + 1;
      faults += right ? 0 : 1;
    }
    return faults;
  };
  CHECK(count_faults(xg::Half(), 0x7c00) == 0);
  CHECK(count_faults(xg::BFloat16(), 0x7f80) == 0);
  CHECK(xg::Half(1.0F).bits == 0x3c00);
  CHECK(xg::Half(0x1p-24F).bits == 1);
  CHECK(static_cast<float>(xg::Half(65519.0F)) == 65504);
  CHECK(std::isinf(static_cast<float>(xg::Half(65520.0F))));
  CHECK(std::isnan(static_cast<float>(xg::Half(NAN))));
  CHECK(std::isnan(static_cast<float>(xg::BFloat16(NAN))));
}

TEST_CASE("copies, elementwise ops and sums do not depend on strides or threads") {
  const xg::Tensor counting = xg::arange(3 * 211 * 157, {.dtype = xg::float32}).view({3, 211, 157});
  const xg::Tensor turned = counting.transpose(1, 2);
  std::vector<int> expected;
  for (int block = 0; block < 3; ++block) {
    for (int i = 0; i < 157 * 211; ++i) expected.push_back(block * 157 * 211 + i % 211 * 157 + i / 211);
  }
  xg::manual_seed(4);
  const xg::Tensor noise = xg::randn({3, 211, 157});
  test::on_every_simd_target([&] {
    std::vector<xg::Tensor> sums;
    for (const int threads : {1, 3}) {
      test::with_threads(threads, [&] {
        CHECK(turned.contiguous().to_vector<int>() == expected);
        CHECK((turned + xg::zeros({211}, {.dtype = xg::int32})).to_vector<int>() == expected);
        sums.push_back(xg::cat({noise.sum().view({1}), noise.sum({0, 1}), noise.sum({0, 2}), noise.sum(0).flatten()}));
      });
    }
    CHECK(test::same_bits(sums[0], sums[1]));
  });
}
