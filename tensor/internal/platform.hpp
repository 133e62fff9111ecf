#pragma once

// All that is particular to Linux. Each function has a portable path: it assumes no limit, or gives no hint.

#include <bitset>
#include <cstdint>
#include <string>

namespace xgrad::detail {

using CpuSet = std::bitset<1024>;

/// The CPUs that this process's affinity allows; all, if that is not known.
CpuSet allowed_cpus();

/// The number of CPUs that this process may use, by its affinity and its control groups' quotas.
int available_cpus();

/// The CPUs' worth of time, rounded up, that the tightest quota allows on the way from the process's control group to
/// the root, under cgroups version 2 or 1; INT_MAX without one. `root` is the root of the file system.
int cgroup_cpus(const std::string& root);

/// Asks for huge pages within a block of memory. None reaches past its end, as it would be resident as a whole.
void prefer_huge_pages(void* start, std::size_t bytes);

/// Gives the system the freed memory that lies between blocks in use, which `free` alone keeps.
void trim_heap();

/// Claims room in a file ahead of its end, without a change of its size. Room that is claimed in one piece fills
/// faster.
void reserve_file_space(int descriptor, std::int64_t offset, std::int64_t bytes);

/// Lets the disk start on a part of a file, so that a later `fsync` has little to wait for.
void start_writing_to_disk(int descriptor, std::int64_t offset, std::int64_t bytes);

}  // namespace xgrad::detail
