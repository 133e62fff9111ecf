#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/dropout.hpp>
#include <xgrad/nn/internal/cores.hpp>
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

}  // namespace xgrad
