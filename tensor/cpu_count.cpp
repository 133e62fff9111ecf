#include <sched.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>
#include <xgrad/tensor/internal/cpu_count.hpp>

namespace xgrad::detail {
namespace {

double quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::ceil(quota / period) : INT_MAX;
}

}  // namespace

int cgroup_cpus(const std::string& root) {
  double cpus = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "NUMBER:CONTROLLERS:PATH". Version 2 names no controllers.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path group = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    cpus = std::min(cpus, quota_of(group));
    for (const auto& step : std::filesystem::path(path).relative_path()) cpus = std::min(cpus, quota_of(group /= step));
  }
  return static_cast<int>(cpus);
}

int available_cpus() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
  return std::clamp(cpus, 1, cgroup_cpus(""));
}

}  // namespace xgrad::detail
