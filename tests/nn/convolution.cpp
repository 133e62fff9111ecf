// Convolutions of seeded geometries, against the same sums written with `unfold`.

#include <random>
#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using xg::Tensor;

Tensor by_definition(const Tensor& x, const Tensor& w, const Tensor& bias, const nn::ConvFuncOptions<nn::Size2>& o) {
  const Tensor padded = xg::pad(x, {o.padding.width, o.padding.width, o.padding.height, o.padding.height});
  const Tensor windows = padded.unfold(2, (w.size(2) - 1) * o.dilation.height + 1, o.stride.height)
                             .unfold(3, (w.size(3) - 1) * o.dilation.width + 1, o.stride.width);
  const Tensor taps =
      windows[{xg::ellipsis, xg::Slice({}, {}, o.dilation.height), xg::Slice({}, {}, o.dilation.width)}];
  const Tensor columns = taps.permute({0, 1, 4, 5, 2, 3}).reshape({x.size(0), o.groups, w[0].numel(), -1});
  const Tensor y = w.reshape({o.groups, -1, w[0].numel()}).matmul(columns);
  return y.reshape({x.size(0), w.size(0), taps.size(2), taps.size(3)}) + bias.view({-1, 1, 1});
}

}  // namespace

TEST_CASE("convolutions of any geometry follow their definition, with their gradients") {
  test::on_every_simd_target([] {
    for (unsigned seed = 0; seed < 300; ++seed) {
      std::mt19937 random(seed);
      const auto one_of = [&](std::initializer_list<int> choices) {
        return std::data(choices)[random() % choices.size()];
      };
      const nn::Size2 kernel =
          seed % 5 == 0 ? nn::Size2(1) : nn::Size2{one_of({1, 2, 3, 3, 5}), one_of({1, 3, 3, 4, 7})};
      nn::ConvFuncOptions<nn::Size2> o{.groups = one_of({1, 1, 2, 7})};
      if (seed % 10 != 0) {
        o.stride = {one_of({1, 1, 2, 3}), one_of({1, 1, 2, 5})};
        o.padding = {one_of({0, 1, 2}), one_of({0, 1, 3})};
        o.dilation = {one_of({1, 1, 2}), one_of({1, 1, 3})};
      }
      const auto size = [&](std::int64_t nn::Size2::*side) {
        return std::max<std::int64_t>(one_of({1, 2, 4, 9, 13, 17, 30}),
                                      (kernel.*side - 1) * o.dilation.*side + 1 - 2 * o.padding.*side);
      };
      const int channels = one_of({1, 1, 3, o.groups == 1 ? 50 : 4});
      const int filters = one_of({1, 2, 8, o.groups == 1 ? 29 : 5});
      const xg::RandomOptions options{.dtype = seed % 3 == 0 ? xg::float64 : xg::float32, .requires_grad = true};
      xg::Shape shape{one_of({1, 3, 8, channels > 3 ? 2 : 19}), channels * o.groups, size(&nn::Size2::height),
                      size(&nn::Size2::width)};
      if (seed % 13 == 0) {  // Output rows of 128 fill whole registers, and are written where they lie.
        shape[0] = std::min<std::int64_t>(shape[0], 2);
        shape[3] = 127 * o.stride.width + (kernel.width - 1) * o.dilation.width + 1 - 2 * o.padding.width;
      }
      // Small whole numbers, whose sums are exact in any order.
      const Tensor x = xg::randint(-2, 3, shape, options);
      const Tensor w = xg::randint(-2, 3, {filters * o.groups, channels, kernel.height, kernel.width}, options);
      const Tensor bias = xg::randint(-2, 3, {w.size(0)}, options);
      CAPTURE(seed, x.shape(), w.shape());
      const Tensor expected = by_definition(x, w, bias, o);
      const xg::GradOptions weights{.grad_outputs = {xg::randint(-2, 3, expected.shape(), {.dtype = x.dtype()})}};
      const std::vector<Tensor> gradients = xg::grad(expected, {x, w}, weights);
      test::with_threads(1 + static_cast<int>(seed % 4), [&] {
        const Tensor y = nn::conv2d(x, w, bias, o);
        CHECK(y.equal(expected));
        const std::vector<Tensor> actual = xg::grad(y, {x, w}, weights);
        CHECK(actual[0].equal(gradients[0]));
        CHECK(actual[1].equal(gradients[1]));
      });
    }
  });
}

TEST_CASE("a product reads 16-bit weights as they are") {
  test::on_every_simd_target([] {
    for (const xg::DType dtype : {xg::bfloat16, xg::float16}) {
      for (const xg::Shape& sizes :
           {xg::Shape{1, 1040, 75}, xg::Shape{5, 32, 300}, xg::Shape{3, 21, 9}, xg::Shape{20, 1100, 270}}) {
        const xg::RandomOptions options{.dtype = dtype, .requires_grad = true};
        const Tensor x = xg::randint(-2, 3, {sizes[0], sizes[1]}, options);
        const Tensor w = xg::randint(-2, 3, {sizes[2], sizes[1]}, options);
        const Tensor expected = nn::linear(x.to(xg::float32), w.to(xg::float32)).to(dtype);
        CAPTURE(dtype, sizes);
        CHECK(nn::linear(x, w).equal(expected));
        CHECK(x.matmul(w.t().contiguous()).equal(expected));
        CHECK(w.mv(x[0]).equal(expected[0]));
        const std::vector<Tensor> gradients = xg::grad(expected.sum(), {x, w});
        const std::vector<Tensor> actual = xg::grad(nn::linear(x, w).sum(), {x, w});
        CHECK((actual[0].equal(gradients[0]) && actual[1].equal(gradients[1])));
      }
    }
  });
  const Tensor w = xg::ones({4096, 1024}, {.dtype = xg::bfloat16});
  xg::empty_cache();
  nn::linear(w.narrow(0, 0, 32), w);
  CHECK(xg::memory_stats().peak - xg::memory_stats().allocated < w.numel());
}
