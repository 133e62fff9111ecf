#pragma once

#include <string>

namespace xgrad::detail {

/// The CPUs that this process may use, by its affinity and its control groups' quotas.
int available_cpus();

/// The CPUs' worth of time, rounded up, that the tightest quota allows on the way from the process's control group to
/// the root, under cgroups version 2 or 1; INT_MAX without one. `root` is the root of the file system.
int cgroup_cpus(const std::string& root);

}  // namespace xgrad::detail
