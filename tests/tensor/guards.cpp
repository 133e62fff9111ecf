// Guards that end out of order or on another thread, and the CPUs that a host allows.

#include <climits>
#include <thread>
#include <xgrad/tensor/internal/platform.hpp>

#include "support/files.hpp"

TEST_CASE("the newest guard that lives holds") {
  const int threads = xg::get_num_threads();
  const std::uint64_t seed = xg::default_generator().initial_seed();
  const auto replace_and_drop = [](const auto& make, const auto& holds) {
    auto guard = make(1);
    guard = make(2);
    CHECK(holds(*guard));
    auto older = make(1);
    guard = make(2);
    older.reset();
    CHECK(holds(*guard));
    std::thread([&] { guard.reset(); }).join();
  };
  replace_and_drop([](int) { return std::make_unique<xg::NoGradGuard>(); },
                   [](auto&) { return !xg::is_grad_enabled(); });
  replace_and_drop([](int i) { return std::make_unique<xg::EnableGradGuard>(i == 1); },
                   [](auto&) { return !xg::is_grad_enabled(); });
  replace_and_drop([](int i) { return std::make_unique<xg::DetectAnomalyGuard>(i == 2); },
                   [](auto&) { return test::error_of([] { xg::tensor(-1.0).sqrt(); }) != "no error"; });
  replace_and_drop([](int i) { return std::make_unique<xg::ThreadLimitGuard>(3 - i); },
                   [](auto&) { return xg::get_num_threads() == 1; });
  replace_and_drop([](int i) { return std::make_unique<xg::GeneratorGuard>(xg::Generator(i)); },
                   [](auto&) { return xg::default_generator().initial_seed() == 2; });
  replace_and_drop([](int) { return std::make_unique<xg::Profiler>(); },
                   [](xg::Profiler& profiler) { return xg::ones({1}), profiler.entries().size() == 1; });
  CHECK(xg::is_grad_enabled());
  CHECK(xg::tensor(-1.0).sqrt().isnan().item<bool>());
  CHECK(xg::get_num_threads() == threads);
  CHECK(xg::default_generator().initial_seed() == seed);
}

TEST_CASE("a profiler may end in the middle of an op") {
  auto profiler = std::make_unique<xg::Profiler>();
  const xg::Tensor x = xg::ones({2}, {.requires_grad = true});
  xg::Tensor y = xg::ones({2});
  xg::record("custom", y, {x}, {}, [&](xg::Backward& pass) {
    profiler.reset();
    pass.give(0, pass.grad() * 3);
  });
  y.sum().backward();
  CHECK(test::distance(x.grad(), {3, 3}) == 0);
}

TEST_CASE("the tightest CPU quota above the process counts") {
  const test::Folder root;
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    test::write_file(root / path, text);
  };
  CHECK(xg::detail::cgroup_cpus(root.path()) == INT_MAX);
  SECTION("version 2") {
    write("proc/self/cgroup", "0::/system.slice/job.service\n");
    write("sys/fs/cgroup/system.slice/job.service/cpu.max", "max 100000\n");
    write("sys/fs/cgroup/system.slice/cpu.max", "250000 100000\n");
    CHECK(xg::detail::cgroup_cpus(root.path()) == 3);
    write("sys/fs/cgroup/system.slice/job.service/cpu.max", "50000 100000\n");
    CHECK(xg::detail::cgroup_cpus(root.path()) == 1);
  }
  SECTION("version 1, in a container that sees its own group as the root") {
    write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
    write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
    write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    CHECK(xg::detail::cgroup_cpus(root.path()) == 4);
  }
}
