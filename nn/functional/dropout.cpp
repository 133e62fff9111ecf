#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/dropout.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/nn/internal/slide.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/kernels/random.hpp>

namespace xgrad {

using namespace detail;

namespace {

void check_probability(const char* op, double p) {
  if (!(p >= 0 && p <= 1)) fail("{}: the dropout probability {} is out of range [0, 1]", op, p);
}

struct DropoutOp {
  Tensor key;
  double probability;

  FusedResult forward(TensorList in) const {
    Tensor y = make_tensor(in[0].shape(), in[0].dtype());
    kernels::dropout(array(y), array(in[0]), array(key), probability);
    return {std::move(y)};
  }

  void backward(Backward& pass) const { pass.give(0, apply_dropout(pass.grad(), key, probability)); }
};

Tensor drop_channels(const char* op, std::int64_t spatial, const Tensor& x, double p, bool training) {
  check_probability(op, p);
  check_image(op, x, spatial);
  if (!training || p == 0) return x;
  Shape channels = x.shape();
  std::fill(channels.begin() + (spatial == 2 ? 2 : x.dim() - spatial), channels.end(), 1);
  return x * nn::dropout(ones(channels, {.dtype = common_floating_dtype(op, x)}), p);
}

}  // namespace

Tensor detail::draw_dropout_key(const char* op, double probability) {
  check_probability(op, probability);
  if (probability == 0) return {};
  Tensor key = make_tensor(Shape(), int64);
  kernels::draw_integers(array(key), default_generator(), 0, 0);
  return key;
}

Tensor detail::apply_dropout(const Tensor& x, const Tensor& key, double probability) {
  return probability == 0 ? x : fused("dropout", DropoutOp{key, probability}, {x});
}

Tensor nn::dropout(const Tensor& x, double p, bool training) {
  check_probability("dropout", p);
  if (!training || p == 0) return x;
  common_floating_dtype("dropout", x);
  return apply_dropout(x, draw_dropout_key("dropout", p), p);
}

Tensor nn::dropout1d(const Tensor& x, double p, bool training) { return drop_channels("dropout1d", 1, x, p, training); }
Tensor nn::dropout2d(const Tensor& x, double p, bool training) { return drop_channels("dropout2d", 2, x, p, training); }
Tensor nn::dropout3d(const Tensor& x, double p, bool training) { return drop_channels("dropout3d", 3, x, p, training); }

}  // namespace xgrad
