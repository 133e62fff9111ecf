#include "extra_table.hpp"

#include <xgrad/nn/nn.hpp>

#define OP(...)                                                                  \
  []([[maybe_unused]] const xg::Tensor& a, [[maybe_unused]] const xg::Tensor& b, \
     [[maybe_unused]] const xg::Tensor& c) -> xg::Tensor { return __VA_ARGS__; }

namespace bench {

namespace nn = xg::nn;

const std::vector<test::OpRow> extra_table = {
    // Positions
    {"a.gather(1, b)", "500x500 500x500<500", OP(a.gather(1, b))},
    {"a.gather(0, b)", "500x500 500x500<500", OP(a.gather(0, b))},
    {"a.gather(1, b)", "62500x4 62500x1<4", OP(a.gather(1, b))},
    {"a.scatter_add(1, b, c)", "500x500 500x500<500 500x500", OP(a.scatter_add(1, b, c))},
    {"a.scatter_add(0, b, c)", "500x500 500x500<500 500x500", OP(a.scatter_add(0, b, c))},
    {"a.scatter_add(0, b, c)", "5000 250000<5000 250000", OP(a.scatter_add(0, b, c))},
    {"a.index_select(0, b)", "2000x32 8000<2000", OP(a.index_select(0, b))},
    {"a.index_select(0, b)", "20000x3 80000<20000", OP(a.index_select(0, b))},
    {"a.index_select(1, b)", "500x500 500<500", OP(a.index_select(1, b))},
    {"a.index_add(0, b, c)", "2000x32 8000<2000 8000x32", OP(a.index_add(0, b, c))},
    {"a.index_add(0, b, c)", "20000x3 80000<20000 80000x3", OP(a.index_add(0, b, c))},
    {"a.index_add(1, b, c)", "500x500 500<500 500x500", OP(a.index_add(1, b, c))},
    {"a[b]", "2000x32 8000<2000", OP(a[b])},
    {"a[b, c]", "500x500 250000<500 250000<500", OP(a[{b, c}])},
    {"F.embedding(b, a)", "2000x64 4000<2000", OP(nn::embedding(b, a))},

    // Order and copies
    {"a.topk(10).values", "250x1000", OP(a.topk(10).values)},
    {"a.topk(1000).values", "250000", OP(a.topk(1000).values)},
    {"a.sort(stable=True).values", "250000", OP(a.sort().values)},
    {"a.flip(-1)", "83000x3", OP(a.flip(-1))},
    {"torch.cat([a, b], -1)", "50000x3 50000x2", OP(xg::cat({a, b}, -1))},
    {"a.unsqueeze(0) - a.unsqueeze(1)", "290x3", OP(a.unsqueeze(0) - a.unsqueeze(1))},
    {"a.pow(1.5)", "500x500+", OP(a.pow(1.5))},

    // Random numbers
    {"torch.randn(a.shape, dtype=a.dtype)", "250000", OP(xg::randn(a.shape(), {.dtype = a.dtype()}))},
    {"torch.rand(a.shape, dtype=a.dtype)", "250000", OP(xg::rand(a.shape(), {.dtype = a.dtype()}))},
    {"torch.randint(100, a.shape, dtype=a.dtype)", "250000", OP(xg::randint(100, a.shape(), {.dtype = a.dtype()}))},
    {"F.dropout(a, 0.1)", "250000", OP(nn::dropout(a, 0.1))},

    // Products
    {"a.bmm(b)", "28000x3x3 28000x3x3", OP(a.bmm(b))},
    {"a.bmm(b)", "28000x3x3 28000x3x1", OP(a.bmm(b))},
    {"a.bmm(b)", "1000x16x16 1000x16x16", OP(a.bmm(b))},
    {"a.mv(b)", "125x2000 2000", OP(a.mv(b))},

    // Linear algebra on matrices with no structure, and array functions in their usual shapes
    {"torch.linalg.eigvalsh(a + a.mT)", "200x200", OP(xg::linalg::eigvalsh(a + a.mT()))},
    {"torch.linalg.svdvals(a)", "200x200", OP(xg::linalg::svdvals(a))},
    {"torch.linalg.lstsq(a, b).solution", "5000x20 5000x1", OP(xg::linalg::lstsq(a, b).solution)},
    {"torch.linalg.cross(a, b)", "83000x3 83000x3", OP(xg::linalg::cross(a, b))},
    {"torch.cdist(a, b)", "500x3 500x3", OP(xg::cdist(a, b))},
    {"a.scatter_reduce(0, b, c, 'amax')", "5000 250000<5000 250000", OP(a.scatter_reduce(0, b, c, "amax"))},

    // Convolutions
    {"F.conv2d(a, b, padding=1, groups=32)", "8x32x32x32 32x1x3x3",
     OP(nn::conv2d(a, b, {}, {.padding = 1, .groups = 32}))},
    {"F.conv2d(a, b, stride=2, padding=1, groups=32)", "8x32x32x32 32x1x3x3",
     OP(nn::conv2d(a, b, {}, {.stride = 2, .padding = 1, .groups = 32}))},
    {"F.conv2d(a, b, padding=2, groups=128)", "8x128x16x16 128x1x5x5",
     OP(nn::conv2d(a, b, {}, {.padding = 2, .groups = 128}))},
    {"F.conv2d(a, b, padding=1, groups=4)", "8x32x32x32 32x8x3x3",
     OP(nn::conv2d(a, b, {}, {.padding = 1, .groups = 4}))},
    {"F.conv2d(a, b)", "8x32x32x32 32x32x1x1", OP(nn::conv2d(a, b))},
    {"F.conv2d(a, b, stride=2, padding=1)", "16x16x32x32 32x16x3x3",
     OP(nn::conv2d(a, b, {}, {.stride = 2, .padding = 1}))},
    {"F.conv2d(a, b, padding=2, dilation=2)", "16x16x32x32 16x16x3x3",
     OP(nn::conv2d(a, b, {}, {.padding = 2, .dilation = 2}))},
    {"F.conv2d(a, b, padding=1)", "16x3x32x32 16x3x3x3", OP(nn::conv2d(a, b, {}, {.padding = 1}))},
    {"F.conv2d(a, b, padding=1)", "16x160x2x2 160x160x3x3", OP(nn::conv2d(a, b, {}, {.padding = 1}))},
    {"F.conv1d(a, b, padding=2)", "16x16x1000 16x16x5", OP(nn::conv1d(a, b, {}, {.padding = 2}))},
    {"F.conv_transpose2d(a, b, stride=2, padding=1)", "16x32x16x16 32x16x4x4",
     OP(nn::conv_transpose2d(a, b, {}, {.stride = 2, .padding = 1}))},

    // Normalisations and losses
    {"F.batch_norm(a, None, None, b, c, True)", "8x32x32x32 32 32", OP(nn::batch_norm(a, {}, {}, {b, c, true}))},
    {"F.batch_norm(a, None, None, b, c, True)", "2000x128 128 128", OP(nn::batch_norm(a, {}, {}, {b, c, true}))},
    {"F.group_norm(a, 8, b, c)", "8x32x32x32 32 32", OP(nn::group_norm(a, 8, {b, c}))},
    {"F.layer_norm(a, (256,), b, c)", "1000x256 256 256", OP(nn::layer_norm(a, {256}, {b, c}))},
    {"F.rms_norm(a, (256,), b, 1e-5)", "1000x256 256", OP(nn::rms_norm(a, {256}, {b, 1e-5}))},
    {"F.cross_entropy(a, b)", "2500x100 2500x100+", OP(nn::cross_entropy(a, b))},
};

}  // namespace bench
