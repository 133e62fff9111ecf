// The names for models and profiling that release 0.2 adds. See api.hpp.

#include "api.hpp"

TEST_CASE("a container's element is replaced") {
  nn::Sequential stack{nn::Linear(2, 3), nn::ReLU()};
  nn::Layer& added = stack.replace(-1, nn::Linear(3, 4));
  EXPECT(&added == &stack[1] && stack(xg::ones({2})).size(0) == 4);

  nn::ModuleList<nn::Linear> list{nn::Linear(2, 3)};
  EXPECT(list.replace(0, nn::Linear(2, 5)).weight.size(0) == 5);

  nn::ModuleDict<> heads{{"value", nn::Linear(2, 1)}};
  heads.replace("value", nn::Tanh());
  EXPECT(heads.parameters().empty());
}

TEST_CASE("the profiler lists kernels") {
  const xg::Tensor x = xg::ones({2, 2});
  const xg::Profiler profiler;
  static_cast<void>(x.mm(x));
  const std::vector<xg::ProfileEntry> kernels = profiler.kernels();
  EXPECT(kernels.size() == 1 && kernels[0].calls == 1);
}
