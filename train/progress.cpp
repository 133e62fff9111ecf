#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/train/place.hpp>
#include <xgrad/train/progress.hpp>

namespace xgrad::train {
namespace {

using detail::message;

constexpr const char* clear_line = "\r\x1b[K";

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int terminal_of(const std::ostream* out) {
  const int descriptor = out == &std::cout                        ? STDOUT_FILENO
                         : out == &std::cerr || out == &std::clog ? STDERR_FILENO
                                                                  : -1;
  const char* kind = std::getenv("TERM");
  return ::isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb") ? descriptor : -1;
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::clamp(seconds, 0.0, 1e9));
  return (whole >= 3600 ? message("{}:", whole / 3600) : "") + message("{:02}:{:02}", whole / 60 % 60, whole % 60);
}

/// A line that wraps cannot be redrawn, so the bar takes the room that the text leaves, and the rest is cut.
std::string fit(const std::string& before, std::optional<double> fraction, const std::string& after, int terminal) {
  winsize window{};
  const std::int64_t columns =
      ::ioctl(terminal, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col - 1 : 79;
  const std::int64_t cells = std::min<std::int64_t>(columns - std::ssize(before) - std::ssize(after) - 1, 30);
  std::string line = before;
  if (fraction && cells >= 5) {
    for (std::int64_t i = 1; i <= cells; ++i)
      line += static_cast<double>(i) <= *fraction * static_cast<double>(cells) ? "█" : "░";
    line += ' ';
  }
  line += after;
  std::string_view beyond = line;
  for (std::int64_t i = 0; i < columns && !beyond.empty(); ++i) detail::take_character(beyond);
  return line.substr(0, line.size() - beyond.size());
}

}  // namespace

ProgressBar::ProgressBar(std::int64_t total, ProgressOptions options)
    : total_(total),
      options_(std::move(options)),
      out_(options_.file != nullptr ? *options_.file : std::cerr),
      terminal_(terminal_of(&out_)),
      done_(options_.initial),
      started_(seconds_now()),
      shown_(started_) {
  if (total < 0 || done_ < 0) detail::fail("ProgressBar: total {} and initial {} must not be negative", total, done_);
  options_.disable = options_.disable || !is_main_process();
  if (terminal_ >= 0) show(started_);
}

ProgressBar::~ProgressBar() {
  try {
    close();
  } catch (...) {  // NOLINT(bugprone-empty-catch): a stream that throws must not end the program
  }
}

void ProgressBar::update(const Metrics& metrics, std::int64_t steps) {
  done_ += steps;
  for (const auto& metric : metrics) {
    const auto known =
        std::find_if(metrics_.begin(), metrics_.end(), [&](const auto& m) { return m.first == metric.first; });
    if (known == metrics_.end()) {
      metrics_.push_back(metric);
    } else {
      known->second = metric.second;
    }
  }
  stale_ = true;
  const double now = seconds_now();
  if (now - shown_ >= options_.mininterval.value_or(terminal_ >= 0 ? 0.1 : 10)) show(now);
}

void ProgressBar::write(const std::string& line) {
  if (options_.disable) return;
  out_ << (terminal_ >= 0 ? clear_line : "") << line << '\n' << std::flush;
  if (terminal_ >= 0) show(seconds_now());
}

void ProgressBar::close() {
  if (options_.disable || closed_) return;
  if (stale_) show(seconds_now());
  if (terminal_ >= 0) out_ << '\n' << std::flush;
  closed_ = true;
}

void ProgressBar::show(double now) {
  shown_ = now;
  stale_ = false;
  if (options_.disable || closed_) return;
  const double elapsed = now - started_;
  const double rate = elapsed > 0 ? static_cast<double>(done_ - options_.initial) / elapsed : 0;

  std::string before = options_.desc.empty() ? "" : options_.desc + ": ";
  std::string after = message("{}{} [{}", done_, total_ > 0 ? message("/{}", total_) : "", clock_time(elapsed));
  std::optional<double> fraction;
  if (total_ > 0) {
    fraction = std::clamp(static_cast<double>(done_) / static_cast<double>(total_), 0.0, 1.0);
    before += message("{:3}% ", static_cast<int>(*fraction * 100 + 1e-9));
    after += "<" + (rate > 0 ? clock_time(static_cast<double>(total_ - done_) / rate) : "?");
  }
  if (rate > 0) after += rate >= 1 ? message(", {:.1f} it/s", rate) : message(", {:.1f} s/it", 1 / rate);
  for (const auto& [name, value] : metrics_) after += message(", {}={:.4g}", name, value);
  after += ']';
  out_ << (terminal_ >= 0 ? clear_line + fit(before, fraction, after, terminal_) : before + after + '\n') << std::flush;
}

}  // namespace xgrad::train
