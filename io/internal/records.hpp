#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace xgrad::detail {

/// One row of delimited text.
struct Record {
  std::vector<std::string_view> cells;
  /// Where it starts, counted from 1.
  std::int64_t line = 0;
  /// Blank rows come just before it.
  bool after_gap = false;
  /// What is wrong with its quotes, if anything, and in which cell. It matters only if the row is used.
  const char* fault = nullptr;
  std::size_t fault_cell = 0;

  /// The number of cells up to the last that is not empty.
  std::size_t extent() const;
  std::size_t filled() const;
};

/// Cuts text into records, and skips the blank ones.
class RecordReader {
 public:
  /// Cells point into `text`, or into `unescaped` where they had doubled quotes.
  RecordReader(std::string_view text, char separator, std::deque<std::string>& unescaped)
      : text_(text), separator_(separator), unescaped_(unescaped) {}

  /// False at the end.
  bool next(Record& record);

 private:
  bool at_line_end() const { return at_ == text_.size() || text_[at_] == '\n' || text_[at_] == '\r'; }
  bool at_cell_end() const {
    return at_line_end() || text_[at_] == separator_ || (separator_ == ' ' && text_[at_] == '\t');
  }
  void skip_spaces();
  void skip_line_end();
  std::string_view cell(Record& record);
  std::string_view quoted_cell(Record& record);

  std::string_view text_;
  char separator_;
  std::deque<std::string>& unescaped_;
  std::size_t at_ = 0;
  std::int64_t line_ = 1;
};

}  // namespace xgrad::detail
