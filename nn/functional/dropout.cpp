#include <xgrad/nn/functional/dropout.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/twister.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad {

using namespace detail;

namespace {

void check_probability(const char* op, double p) {
  if (!(p >= 0 && p <= 1)) fail("{}: the dropout probability {} is out of range [0, 1]", op, p);
}

}  // namespace

DropoutMask detail::draw_dropout_mask(const char* op, double probability) {
  check_probability(op, probability);
  if (probability == 0) return {};
  Twister& twister = Twister::of(default_generator());
  const std::lock_guard lock(twister.mutex());
  return {probability, twister.bits64()};
}

Tensor detail::apply_dropout(const Tensor& x, const DropoutMask& mask) {
  const OpScope scope("dropout");
  if (mask.probability == 0) return x;
  const Array in = dense(array(x), compute_type(x.dtype()));
  const Array out(in.shape, in.dtype);
  visit_real(in.dtype, [&]<class T>() {
    parallel_for(in.numel, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
      elementwise_kernels.of<T>().dropout(out.as<T>() + begin, in.as<T>() + begin, end - begin, mask, begin);
    });
  });
  Tensor y = make_tensor(dense(out, x.dtype()));
  record("dropout", y, {x}, {}, [mask](Backward& pass) { pass.give(0, apply_dropout(pass.grad(), mask)); });
  return y;
}

Tensor nn::dropout(const Tensor& x, double p, bool training) {
  check_probability("dropout", p);
  if (!training || p == 0) return x;
  common_floating_dtype("dropout", x);
  return apply_dropout(x, draw_dropout_mask("dropout", p));
}

}  // namespace xgrad
