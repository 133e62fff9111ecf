// The public names of compiled functions, which came after release 0.1. See api.hpp.

#include <sstream>

#include "api.hpp"

using xg::Tensor;

TEST_CASE("0.2: compile") {
  const xg::CompileOptions options{.verify = true, .max_recordings = 2};
  const auto twice = [](const Tensor& x) { return x * 2; };
  const xg::Compiled<std::decay_t<decltype(twice)>> step = xg::compile(twice, options);
  for (const double value : {1, 2}) SAME(step(xg::tensor(value)), xg::tensor(2 * value));
  const xg::CompiledBase& any = step;
  EXPECT(any.recordings() == 1 && any.replays() == 1);
  std::ostringstream text;
  text << step;
  EXPECT(text.str() == any.plan());

  const auto same = xg::compile([](const std::vector<Tensor>& all) { return all; });
  EXPECT(same({xg::ones({1}), xg::ones({2})}).size() == 2);
  static_assert(std::derived_from<xg::CompileError, xg::Error>);
  CHECK_THROWS_AS(xg::compile([] { xg::rand({}).item<double>(); })(), xg::CompileError);
}
