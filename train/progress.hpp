#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xgrad::train {

/// The keyword arguments of `ProgressBar`, named as in tqdm.
struct ProgressOptions {
  /// The text before the bar.
  std::string desc{};
  /// Unset, the standard error stream.
  std::ostream* file = nullptr;
  /// The least seconds between two displays. Unset, 0.1 on a terminal and 10 elsewhere.
  std::optional<double> mininterval{};
  /// Shows nothing.
  bool disable = false;
  /// The steps already done, in a resumed run.
  std::int64_t initial = 0;
};

/// Shows how far a loop has come, its rate, the time left and the latest metrics: as one line that is redrawn on a
/// terminal, and as plain lines anywhere else.
///
///     train::ProgressBar bar(loader.size(), {.desc = "epoch 1"});
///     bar.update({{"loss", loss.item<double>()}});
class ProgressBar {
 public:
  using Metrics = std::vector<std::pair<std::string, double>>;

  /// A `total` of 0 means that it is unknown.
  explicit ProgressBar(std::int64_t total, ProgressOptions options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Counts `steps` more. A metric stays on show until it is given again.
  void update(const Metrics& metrics = {}, std::int64_t steps = 1);
  /// Prints a line above the bar.
  void write(const std::string& line);
  /// Shows the final state and ends the line. The destructor does so too.
  void close();

 private:
  void show(double now);

  std::int64_t total_;
  ProgressOptions options_;
  std::ostream& out_;
  int terminal_;  // its file descriptor, or -1
  std::int64_t done_;
  Metrics metrics_;
  double started_;
  double shown_;
  bool stale_ = true;
  bool closed_ = false;
};

}  // namespace xgrad::train
