#include <algorithm>
#include <chrono>
#include <map>
#include <ostream>
#include <utility>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>
#include <xgrad/tensor/kernels/kernel.hpp>

namespace xgrad {
namespace {

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::vector<ProfileEntry> costliest_first(const std::map<std::string, ProfileEntry>& entries) {
  std::vector<ProfileEntry> sorted;
  for (const auto& [name, entry] : entries) {
    if (entry.calls > 0) sorted.push_back({name, entry.calls, entry.seconds, entry.bytes});
  }
  std::ranges::sort(sorted, std::greater(), &ProfileEntry::seconds);
  return sorted;
}

}  // namespace

struct detail::Profile final : KernelObserver {
  void before(const KernelCall& call) override {
    kernel = &kernels[call.name];
    kernel_start = now();
  }
  void after(const KernelCall& call) noexcept override {
    kernel->seconds += now() - kernel_start;
    ++kernel->calls;
    for (const auto* arrays : {&call.inputs, &call.outputs}) {
      for (const Array* x : *arrays) kernel->bytes += x->numel * element_size(x->dtype);
    }
  }

  std::map<std::string, ProfileEntry> ops, kernels;
  /// The entries under way. Ops that an op calls are not counted apart.
  ProfileEntry *op = nullptr, *kernel = nullptr;
  double start = now(), op_start = 0, kernel_start = 0;
  std::int64_t bytes_before_op = 0;
};

Profiler::Profiler()
    : profile_(std::make_shared<detail::Profile>()),
      for_ops_(detail::Mode::profiler, 0, profile_),
      for_kernels_(detail::Mode::observer, 0, std::static_pointer_cast<detail::KernelObserver>(profile_)) {}

std::vector<ProfileEntry> Profiler::entries() const { return costliest_first(profile_->ops); }
std::vector<ProfileEntry> Profiler::kernels() const { return costliest_first(profile_->kernels); }

double Profiler::seconds() const { return now() - profile_->start; }

std::ostream& operator<<(std::ostream& out, const Profiler& profiler) {
  const double total = profiler.seconds();
  double outside = total;
  out << detail::message("{:<28}{:>10}{:>12}{:>8}{:>12}\n", "op", "calls", "ms", "share", "MB made");
  for (const ProfileEntry& entry : profiler.entries()) {
    out << detail::message("{:<28}{:>10}{:>12.3f}{:>7.1f}%{:>12.3f}\n", entry.name, entry.calls, entry.seconds * 1e3,
                           100 * entry.seconds / total, static_cast<double>(entry.bytes) / 1e6);
    outside -= entry.seconds;
  }
  return out << detail::message("{:<38}{:>12.3f}{:>7.1f}%\n", "(outside ops)", outside * 1e3, 100 * outside / total);
}

void detail::OpScope::start(const char* name, const char* suffix) {
  auto profile = std::static_pointer_cast<Profile>(mode_value(Mode::profiler)->object);
  if (profile->op != nullptr) return;
  profile->op = &profile->ops[std::string(name) + suffix];
  profile->bytes_before_op = array_bytes_made;
  profile->op_start = now();
  profile_ = std::move(profile);
}

void detail::OpScope::stop() noexcept {
  ProfileEntry& entry = *std::exchange(profile_->op, nullptr);
  entry.seconds += now() - profile_->op_start;
  entry.bytes += array_bytes_made - profile_->bytes_before_op;
  ++entry.calls;
}

}  // namespace xgrad
