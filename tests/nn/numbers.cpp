// Constant, huge, tiny, infinite and 16-bit inputs. The values are PyTorch 2.14's, or where that overflows, the closed
// form.

#include <cmath>
#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using test::distance;
using xg::Tensor;

constexpr double inf = INFINITY;

Tensor variable(const xg::detail::Literal& values, xg::DType dtype = xg::float32) {
  return xg::tensor(values, {.dtype = dtype, .requires_grad = true});
}

Tensor gradient(const Tensor& y, const Tensor& x) { return xg::grad(y.sum(), {x})[0]; }

}  // namespace

TEST_CASE("16-bit normal numbers, and those like a transposed tensor, are PyTorch's") {
  for (const xg::DType dtype : {xg::bfloat16, xg::float16}) {
    xg::manual_seed(0);
    CHECK(xg::randn({20}, {.dtype = dtype})[4].item<double>() == Approx(-1.352).margin(1e-3));
    CHECK(xg::rand({}).item<double>() == Approx(0.17591017));
    xg::manual_seed(0);
    CHECK(xg::empty({5, 10}, {.dtype = dtype}).normal_()[4][7].item<double>() == -1.234375);
    CHECK(xg::rand({}).item<double>() == Approx(0.77448601));
  }
  const Tensor with_gaps = xg::zeros({4, 10})[{xg::Slice(), xg::Slice({}, {}, 2)}].t();
  for (const Tensor& like : {xg::zeros({4, 5}).t(), with_gaps}) {
    xg::manual_seed(0);
    CHECK(distance(xg::rand_like(like)[0], {0.49625659, 0.63407868, 0.34889346, 0.51852179}) < 1e-7);
    xg::manual_seed(0);
    CHECK(distance(xg::randn_like(like)[0], {1.54099607, -1.39859545, -0.59663534, 0.12270124}) < 1e-6);
  }
  xg::manual_seed(0);
  CHECK(distance(xg::randn_like(xg::zeros({1, 5}).expand({4, 5}).t())[0],
                 {-1.1258398, -1.1523602, -0.2505786, -0.4338788}) < 1e-6);
}

TEST_CASE("a constant is normalised to 0") {
  CHECK(nn::group_norm(xg::full({1, 2, 513, 65}, 1234.567), 2).abs().max().item<double>() == 0);
  for (const xg::Shape& shape : {xg::Shape{7, 2, 513, 5}, xg::Shape{1001, 3}}) {
    const Tensor constant = xg::full(shape, 100000.1);
    CHECK(nn::batch_norm(constant, {}, {}, {.training = true}).abs().max().item<double>() == 0);
    CHECK(nn::layer_norm(constant, {shape[-1]}).abs().max().item<double>() == 0);
  }
}

TEST_CASE("spreads and norms neither overflow nor vanish") {
  for (const double scale : {1.0, 1e-45}) {
    for (const xg::DType dtype : {xg::float32, xg::bfloat16}) {
      const double tolerance = dtype == xg::float32 ? 1e-6 : 1e-2;
      const Tensor x = variable({1e20 * scale, -1e20 * scale, 3e19 * scale}, dtype);
      CHECK(x.std().item<double>() == Approx(1.0148892e20 * scale).epsilon(tolerance));
      CHECK(distance(gradient(x.std(), x), {0.4433982, -0.5419311, 0.0985329}) < tolerance);
      CHECK(x.norm(3).item<double>() == Approx(std::cbrt(2.027) * 1e20 * scale).epsilon(tolerance));
      CHECK(gradient(x.norm(3), x)[1].item<double>() == Approx(-std::pow(2.027, -2.0 / 3)).epsilon(tolerance));
    }
  }
  const Tensor x = variable({1e20, 1.0, 1.0});
  CHECK(x.norm().item<double>() == Approx(1e20));
  CHECK(distance(gradient(x.norm(), x) * xg::tensor({1.0, 1e20, 1e20}), {1, 1, 1}) < 1e-6);
  CHECK(xg::tensor({1.5e19, -1.5e19, 3e18, 0.0, 0.0}).var().item<double>() == Approx(1.143e38));
}

TEST_CASE("a plain number is not rounded to 16 bits") {
  const Tensor b = variable(0.0, xg::bfloat16);
  CHECK(gradient(xg::pow(0.999, b), b).item<double>() == Approx(-0.001).epsilon(0.01));
  CHECK(xg::pow(0.999, b + 100).item<double>() == Approx(0.905).epsilon(0.01));
  const Tensor h = variable({0.0}, xg::float16);
  CHECK(gradient(xg::pow(100000, h), h).item<double>() == 11.515625);
  CHECK(xg::pow(100000, h).dtype() == xg::float16);
  CHECK(xg::floor_divide(100000, h + 1000).item<double>() == 100);
  CHECK(xg::remainder(100001, h + 1000).item<double>() == 1);
  CHECK(gradient(xg::atan2(h, 1000), h).item<double>() == Approx(0.001).epsilon(0.01));
}

TEST_CASE("a number that a float cannot hold is not filled in as infinity") {
  const Tensor h = xg::ones({2}, {.dtype = xg::float16});
  const Tensor mask = xg::tensor({true, false});
  CHECK_ERROR("does not fit in float16", h.masked_fill(mask, -1e9));
  CHECK_ERROR("does not fit in float16", h.masked_fill_(mask, -1e9));
  CHECK_ERROR("does not fit in float16", h.fill_(1e9));
  CHECK_ERROR("does not fit in float16", xg::full_like(h, 1e9));
  CHECK_ERROR("does not fit in float16", xg::pad(h, {1, 1}, {.value = 1e9}));
  CHECK_ERROR("does not fit in float16", h.scatter(0, xg::tensor({0}), 1e9));
  CHECK_ERROR("does not fit in float32", h.to(xg::float32).masked_fill(mask, 1e300));
  CHECK(distance(h.masked_fill(mask, -inf), {-inf, 1}) == 0);
}

TEST_CASE("gradients at infinities and NaNs are PyTorch's") {
  const Tensor x = variable({1.0, NAN, 3.0});
  CHECK(distance(gradient(x.max(), x), {0, 1, 0}) == 0);
  CHECK(distance(gradient(x.min(), x), {0, 1, 0}) == 0);
  const Tensor y = variable({-inf, 0.0, inf});
  CHECK(distance(gradient(y.clamp({}, xg::ones({3})), y), {1, 1, 0}) == 0);
  CHECK(distance(gradient(y.clamp(xg::ones({3})), y), {0, 0, 1}) == 0);
  CHECK(distance(gradient(y.clamp({}, 1), y), {1, 1, 0}) == 0);
  const Tensor z = variable({{-inf, -inf, -inf, 5.0}});
  CHECK(distance(gradient(nn::max_pool1d(z, 3, {.stride = 1, .padding = 1}), z), {2, 0, 0, 2}) == 0);
  const Tensor all = variable({{-inf, -inf, -inf, -inf, -inf}});
  CHECK(distance(gradient(nn::max_pool1d(all, 3, {.stride = 1, .padding = 1, .dilation = 2}), all), {1, 2, 0, 0, 0}) ==
        0);
}

TEST_CASE("booleans, integers and expanded tensors are filled and pooled") {
  const Tensor flags = xg::tensor({false, false});
  CHECK(distance(flags.masked_fill(xg::tensor({true, false}), xg::tensor(0.5)), {1, 0}) == 0);
  const Tensor one = xg::zeros({1});
  one.expand({3}).fill_(2);
  CHECK(one.item<double>() == 2);
  const Tensor w = variable({1.0, 1.0});
  const Tensor y = w * 2;
  y[0].expand({3}).zero_();
  CHECK(distance(gradient(y, w), {0, 2}) == 0);

  const Tensor image = xg::arange(30).view({1, 5, 6}) * 7 % 31;
  const nn::MaxPoolOptions<nn::Size2> options{.stride = 2, .padding = 1, .dilation = {1, 2}, .ceil_mode = true};
  for (const xg::DType dtype : {xg::uint8, xg::int32, xg::int64}) {
    const Tensor pixels = (dtype == xg::uint8 ? image : -image).to(dtype);
    const Tensor pooled = nn::max_pool2d(pixels, 3, options);
    CHECK(pooled.dtype() == dtype);
    CHECK(pooled.equal(nn::max_pool2d(pixels.to(xg::float32), 3, options)));
  }
}
