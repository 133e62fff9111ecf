#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>
#include <xgrad/tensor/internal/platform.hpp>

#ifdef __linux__
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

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
  const CpuSet allowed = allowed_cpus();
  const auto cpus = static_cast<int>(allowed.all() ? std::thread::hardware_concurrency() : allowed.count());
  return std::clamp(cpus, 1, cgroup_cpus(""));
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

#ifdef __linux__

CpuSet allowed_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return ~CpuSet();
  CpuSet cpus;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET(cpu, &allowed) != 0;
  return cpus;
}

void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (bytes < 2 * huge_page) return;
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  madvise(static_cast<std::byte*>(start) + skip, (bytes - skip) / huge_page * huge_page, MADV_HUGEPAGE);
}

void reserve_file_space(int descriptor, std::int64_t offset, std::int64_t bytes) {
  ::fallocate(descriptor, FALLOC_FL_KEEP_SIZE, offset, bytes);
}

void start_writing_to_disk(int descriptor, std::int64_t offset, std::int64_t bytes) {
  ::sync_file_range(descriptor, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

#else

CpuSet allowed_cpus() { return ~CpuSet(); }
void prefer_huge_pages(void* /*start*/, std::size_t /*bytes*/) {}
void reserve_file_space(int /*descriptor*/, std::int64_t /*offset*/, std::int64_t /*bytes*/) {}
void start_writing_to_disk(int /*descriptor*/, std::int64_t /*offset*/, std::int64_t /*bytes*/) {}

#endif

}  // namespace xgrad::detail
