#include <xgrad/train/data_loader.hpp>

#include "support/check.hpp"

namespace train = xg::train;

namespace {

using Positions = std::vector<double>;

auto ten(const train::DataLoaderOptions& options) {
  return train::DataLoader(train::TensorDataset(xg::arange(10)), options);
}

struct Squares {
  std::size_t size() const { return 5; }
  std::pair<xg::Tensor, xg::Tensor> operator[](std::int64_t i) const { return {xg::full({2}, i), xg::tensor(i * i)}; }
};

struct Singles {
  int size() const { return 3; }
  xg::Tensor operator[](std::int64_t i) const { return xg::tensor(-i); }
};

}  // namespace

TEST_CASE("a loader draws PyTorch's batches, and leaves the generator where PyTorch does") {
  const xg::State expected = test::read_json("train/reference/orders.json");
  const std::vector<std::pair<std::string, train::DataLoaderOptions>> cases{
      {"in_order", {.batch_size = 4}},
      {"shuffled", {.batch_size = 4, .shuffle = true}},
      {"drop_last", {.batch_size = 4, .shuffle = true, .drop_last = true}},
      {"own_generator", {.batch_size = 4, .shuffle = true, .generator = xg::Generator(5)}}};
  for (const auto& [name, options] : cases) {
    INFO(name);
    xg::manual_seed(3);
    auto loader = ten(options);
    std::int64_t count = 0;
    while (loader.epoch() < 2) {
      for (const auto& [x] : loader) {
        CHECK(x.to_vector<double>() == test::numbers(expected[name]["batches"][count]));
        CHECK(loader.position() == count++ % loader.size() + 1);
      }
    }
    CHECK(count == 2 * loader.size());
    CHECK(xg::rand({1}).item<double>() == expected[name]["next_draw"].real());
  }

  xg::manual_seed(3);
  auto endless = ten({.batch_size = 4, .shuffle = true});
  for (const xg::State& batch : expected["shuffled"]["batches"].elements()) {
    CHECK(endless.next()[0].to_vector<double>() == test::numbers(batch));
  }
}

TEST_CASE("random_split deals as PyTorch does") {
  const xg::State expected = test::read_json("train/reference/orders.json");
  const train::TensorDataset data(xg::arange(11), -xg::arange(11));
  xg::manual_seed(3);
  const auto fractions = train::random_split(data, {0.5, 0.25, 0.25});
  for (int i = 0; i < 3; ++i)
    CHECK(fractions[i].indices().to_vector<double>() == test::numbers(expected["fractions"][i]));
  const auto counts = train::random_split(data, {8, 3});
  const auto [x, y] = train::DataLoader(counts[1], {.batch_size = 5}).next();
  CHECK(x.to_vector<double>() == test::numbers(expected["counts"][1]));
  CHECK(y.equal(-x));
  CHECK(train::random_split(data, {1, 0})[1].size() == 0);
  CHECK_ERROR("sum to 1 or to the 11 samples, and sum to 10", train::random_split(data, {8, 2}));
  CHECK_ERROR("-0.5 is no length", train::random_split(data, {1.5, -0.5}));
  CHECK_ERROR("5.5 is no length", train::random_split(data, {5.5, 5.5}));
}

TEST_CASE("a user's data set has its samples stacked") {
  const auto [x, y] = train::DataLoader(train::Subset(Squares(), xg::tensor({4, 2})), {.batch_size = 8}).next();
  CHECK(x.equal(xg::tensor({{4, 4}, {2, 2}})));
  CHECK(y.equal(xg::tensor({16, 4})));
  CHECK(train::DataLoader(Singles(), {.batch_size = 3}).next().equal(xg::tensor({0, -1, -2})));
}

TEST_CASE("a loader goes on from any saved position") {
  for (const bool own : {false, true}) {
    const auto fresh = [&] {
      return ten({.batch_size = 4, .shuffle = true, .generator = own ? std::optional(xg::Generator(1)) : std::nullopt});
    };
    // Runs to the end of the third pass, and calls `pause` after each batch and each pass. -1 marks the end of a pass.
    const auto run = [](auto& loader, Positions& seen, const auto& pause) {
      while (loader.epoch() < 3) {
        for (const auto& [x] : loader) {
          for (const double value : x.template to_vector<double>()) seen.push_back(value);
          pause();
        }
        seen.push_back(-1);
        pause();
      }
    };
    auto unbroken = fresh();
    Positions whole;
    std::vector<std::tuple<xg::State, std::vector<std::uint8_t>, Positions>> pauses;
    run(unbroken, whole,
        [&] { pauses.emplace_back(unbroken.state_dict(), xg::default_generator().get_state(), whole); });
    for (auto& [state, generator, seen] : pauses) {
      auto resumed = fresh();
      resumed.load_state_dict(state);
      xg::default_generator().set_state(generator);
      run(resumed, seen, [] {});
      CHECK(seen == whole);
    }
  }
}

TEST_CASE("a pass that is left starts again, and bad loaders and states are refused") {
  auto loader = ten({.batch_size = 4});
  CHECK((*loader.begin())[0].equal(xg::arange(4)));
  CHECK((*loader.begin())[0].equal(xg::arange(4)));
  CHECK(loader.epoch() == 0);

  xg::State state = loader.state_dict();
  CHECK_ERROR("saved with 10 samples, and there are 3", train::DataLoader(Singles()).load_state_dict(state));
  CHECK_ERROR("shuffle = false", ten({.shuffle = true}).load_state_dict(state));
  CHECK_ERROR("without a generator", ten({.generator = xg::Generator()}).load_state_dict(state));
  state["consumed"] = 11;
  CHECK_ERROR("sample 11 of epoch 0", loader.load_state_dict(state));
  CHECK(loader.next()[0].equal(xg::arange(4, 8)));

  CHECK_ERROR("batch_size must be at least 1, and is 0", ten({.batch_size = 0}));
  CHECK_ERROR("10 samples make no batch of 11", ten({.batch_size = 11, .drop_last = true}).next());
  CHECK_ERROR("[2] and [3, 1] differ in length", train::TensorDataset(xg::ones({2}), xg::ones({3, 1})));
  CHECK_ERROR("no samples", train::TensorDataset(xg::tensor(1)));
  train::DataLoader nothing(train::TensorDataset(xg::ones({0, 2})), {.shuffle = true});
  CHECK(nothing.begin() == nothing.end());
}
