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

struct detail::Profile {
  std::vector<ProfileEntry> entries;
  double start = now();
  /// The entry of the op under way. Ops that it calls are not counted apart.
  ProfileEntry* open = nullptr;
};

Profiler::Profiler() : profile_(std::make_shared<detail::Profile>()), guard_(detail::Mode::profiler, 0, profile_) {}

std::vector<ProfileEntry> Profiler::entries() const {
  std::vector<ProfileEntry> sorted = profile_->entries;
  if (profile_->open != nullptr) sorted.erase(sorted.begin() + (profile_->open - profile_->entries.data()));
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  return sorted;
}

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
  if (profile->open != nullptr) return;
  std::vector<ProfileEntry>& entries = profile->entries;
  const std::string label = std::string(name) + suffix;
  const auto found = std::ranges::find(entries, label, &ProfileEntry::name);
  profile->open = found != entries.end() ? &*found : &entries.emplace_back(ProfileEntry{label});
  profile->open->bytes -= array_bytes_made;
  profile->open->seconds -= now() - profile->start;
  profile_ = std::move(profile);
}

void detail::OpScope::stop() noexcept {
  ProfileEntry& entry = *std::exchange(profile_->open, nullptr);
  entry.seconds += now() - profile_->start;
  entry.bytes += array_bytes_made;
  ++entry.calls;
}

}  // namespace xgrad
