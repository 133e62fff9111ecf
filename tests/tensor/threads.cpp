#include <atomic>
#include <future>
#include <set>
#include <sstream>
#include <thread>
#include <xgrad/xgrad.hpp>

#include "support/check.hpp"

namespace {

/// Trains a small convolutional model from its own generator, and returns its weights.
xg::Tensor train_alone(std::uint64_t seed) {
  const xg::GeneratorGuard own_numbers{xg::Generator(seed)};
  xg::nn::Sequential model{xg::nn::Conv2d(2, 8, 3), xg::nn::ReLU(), xg::nn::Dropout(0.1), xg::nn::Flatten(),
                           xg::nn::Linear(8 * 20 * 20, 3)};
  xg::optim::AdamW optimizer(model.parameters());
  for (int step = 0; step < 5; ++step) {
    optimizer.zero_grad();
    const xg::Tensor images = xg::randn({16, 2, 22, 22});
    xg::nn::cross_entropy(model(images), xg::randint(3, {16})).backward();
    optimizer.step();
  }
  return model.parameters()[0].detach();
}

}  // namespace

TEST_CASE("parallel_for covers each item once, nested too, and passes an exception on") {
  for (const int threads : {1, 2, 5}) {
    test::with_threads(threads, [] {
      std::vector<int> visits(1003);
      xg::detail::parallel_for(17, 1, [&](std::int64_t begin, std::int64_t end) {
        xg::detail::parallel_for((end - begin) * 59, 1, [&](std::int64_t from, std::int64_t to) {
          for (std::int64_t i = from; i < to; ++i) ++visits[begin * 59 + i];
        });
      });
      CHECK(visits == std::vector<int>(1003, 1));
      CHECK_ERROR("the last range", xg::detail::parallel_for(100, 1, [](std::int64_t, std::int64_t end) {
                    if (end == 100) throw xg::Error("the last range");
                  }));
    });
  }
}

TEST_CASE("the thread count and a thread's own limit decide the number of ranges") {
  const auto ranges = [](std::int64_t count, std::int64_t grain) {
    std::atomic<int> calls = 0;
    xg::detail::parallel_for(count, grain, [&](std::int64_t, std::int64_t) { ++calls; });
    return calls.load();
  };
  test::with_threads(4, [&] {
    CHECK(ranges(100, 1) == 4);
    CHECK(ranges(100, 30) == 3);
    CHECK(ranges(100, 51) == 1);
    const xg::ThreadLimitGuard limit(2);
    CHECK(ranges(100, 1) == 2);
    CHECK(std::async(std::launch::async, xg::get_num_threads).get() == 4);
  });
  CHECK_ERROR("0 threads is out of range", xg::set_num_threads(0));
  CHECK_ERROR("-1 threads is out of range", const xg::ThreadLimitGuard limit(-1));
}

TEST_CASE("host threads train at once, with the results that each gets alone") {
  test::with_threads(2, [] {
    std::vector<std::future<xg::Tensor>> runs;
    runs.reserve(4);
    for (int seed = 0; seed < 4; ++seed) runs.push_back(std::async(std::launch::async, train_alone, seed));
    for (int seed = 0; seed < 4; ++seed) CHECK(test::distance(runs[seed].get(), train_alone(seed)) < 1e-5);
  });
}

TEST_CASE("threads that share a generator draw each of its numbers once") {
  const xg::Generator shared(5);
  const auto draw = [&] {
    std::multiset<double> numbers;
    for (int i = 0; i < 500; ++i) numbers.insert(xg::rand({}, {.generator = shared}).item<double>());
    return numbers;
  };
  auto other = std::async(std::launch::async, draw);
  std::multiset<double> all = draw();
  all.merge(other.get());
  const auto expected = xg::rand({1000}, {.generator = xg::Generator(5)}).to_vector<double>();
  CHECK(all == std::multiset<double>(expected.begin(), expected.end()));
}

TEST_CASE("the profiler counts this thread's outermost ops, forward and backward") {
  const xg::Tensor w = xg::ones({4, 8}, {.requires_grad = true});
  const xg::Tensor x = xg::ones({2, 8});
  const xg::Profiler profiler;
  for (int i = 0; i < 3; ++i) xg::nn::linear(x, w).logsumexp().backward();
  std::thread([&] { x.exp(); }).join();
  CHECK_ERROR("inner sizes", x.matmul(x));

  std::set<std::string> names;
  double seconds = 0;
  for (const xg::ProfileEntry& entry : profiler.entries()) {
    names.insert(entry.name);
    seconds += entry.seconds;
    CHECK(entry.calls == (entry.name == "matmul" ? 1 : 3));
    if (entry.name == "linear") CHECK(entry.bytes == std::int64_t{3} * 2 * 4 * 4);
  }
  CHECK(names == std::set<std::string>{"linear", "linear backward", "logsumexp", "logsumexp backward", "matmul"});
  CHECK(seconds <= profiler.seconds());
  std::ostringstream table;
  table << profiler;
  CHECK_THAT(table.str(), ContainsSubstring("linear backward") && ContainsSubstring("(outside ops)"));
}

// CTest runs this under several environments, and reads what it prints.
TEST_CASE("the settings at the start", "[.]") {
  const int threads = xg::get_num_threads();
  CHECK(threads >= 1);
  WARN(xg::runtime_info());
}
