#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

// Logs of scalars. Each value reaches the file at once, so a run that is killed has lost none.

namespace xgrad::train {

/// The keyword argument of `CsvLogger` and `SummaryWriter`.
struct LogOptions {
  /// For a resumed run: what was logged at this step or later is dropped, as those steps will be taken again.
  std::optional<std::int64_t> purge_step{};
};

}  // namespace xgrad::train

namespace xgrad::detail {

/// A file that grows at its end.
class LogFile {
 public:
  /// It makes missing folders. `owner` starts the messages of errors.
  LogFile(const char* owner, const std::string& path);
  void append(const std::string& bytes) const;

 private:
  std::string context_;
  std::shared_ptr<std::ostream> out_;
};

}  // namespace xgrad::detail

namespace xgrad::train {

/// Logs to a CSV file with the columns `step,tag,value`. It adds to a log that is already there.
class CsvLogger {
 public:
  explicit CsvLogger(const std::string& path, const LogOptions& options = {});
  /// A tag that a spreadsheet would take for a formula or a number gets an apostrophe in front.
  void add_scalar(const std::string& tag, double value, std::int64_t step);

 private:
  detail::LogFile file_;
};

/// Logs to a new event file in a folder, for `tensorboard --logdir`. Values are kept as float32.
class SummaryWriter {
 public:
  explicit SummaryWriter(const std::string& log_dir, const LogOptions& options = {});
  /// Adds a point to the curve named `tag`.
  void add_scalar(const std::string& tag, double value, std::int64_t step);

 private:
  detail::LogFile file_;
};

}  // namespace xgrad::train
