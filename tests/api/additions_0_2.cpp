// hardswish and SAM, which came after release 0.1, and the loss on logits with all its options. See api.hpp.

#include "api.hpp"

using xg::Tensor;

TEST_CASE("hardswish, the loss on logits, and SAM") {
  const Tensor x = xg::tensor({-4.0, 1.5}, {.requires_grad = true});
  SAME(nn::hardswish(x), xg::tensor({0.0, 1.125}));

  const Tensor one = xg::ones({1});
  SAME(nn::binary_cross_entropy_with_logits(one - 1, one, {.weight = one * 2, .pos_weight = one * 3}),
       xg::tensor(6 * std::log(2.0)));

  optim::SAM sam(optim::SGD({x}, {.lr = 0.1}), optim::SAMOptions{.rho = 0.05, .adaptive = false});
  const optim::SAM boxed(std::make_unique<optim::SGD>(std::vector{x}), optim::SAM::Options{});
  EXPECT(sam.name() == "SAM(SGD)" && boxed.options().rho == sam.options().rho && !boxed.options().adaptive);
}
