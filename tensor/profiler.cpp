#include <algorithm>
#include <chrono>
#include <ostream>
#include <utility>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>

namespace xgrad {
namespace {

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

Profiler::Profiler() : start_(now()), previous_(std::exchange(detail::waiting_profiler, this)) {}
Profiler::~Profiler() { detail::waiting_profiler = previous_; }

std::vector<ProfileEntry> Profiler::entries() const {
  std::vector<ProfileEntry> sorted = entries_;
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  return sorted;
}

double Profiler::seconds() const { return now() - start_; }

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
  std::vector<ProfileEntry>& entries = profiler_->entries_;
  const std::string label = std::string(name) + suffix;
  const auto found =
      std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return entry.name == label; });
  entry_ = found != entries.end() ? &*found : &entries.emplace_back(ProfileEntry{label});
  waiting_profiler = nullptr;
  bytes_before_ = array_bytes_made;
  start_ = now();
}

void detail::OpScope::stop() noexcept {
  entry_->seconds += now() - start_;
  entry_->bytes += array_bytes_made - bytes_before_;
  ++entry_->calls;
  waiting_profiler = profiler_;
}

}  // namespace xgrad
