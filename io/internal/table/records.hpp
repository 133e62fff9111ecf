#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace xgrad::detail {

/// One row of delimited text.
struct CsvRecord {
  std::vector<std::string_view> cells;
  /// Where it starts, counted from 1.
  std::int64_t line = 0;
  /// Blank rows come just before it.
  bool after_gap = false;
  /// Its first cell is in quotes.
  bool quoted = false;
  /// The whole line if it is a comment, and otherwise empty.
  std::string_view comment;
  /// What is wrong with its quotes, if anything, and in which cell. It matters only if the row is used.
  const char* fault = nullptr;
  std::size_t fault_cell = 0;

  /// The number of cells up to the last that is not empty.
  std::size_t extent() const;
  /// The number of cells that are not empty.
  std::size_t filled() const;
  /// Whether it can be a row of a table with `width` columns. Empty cells beyond those do no harm.
  bool fits(std::size_t width) const { return fault == nullptr && cells.size() >= width && extent() <= width; }
  /// Whether it is no part of any table: Excel's first line "sep=;", or a fence of Markdown.
  bool is_markup() const;
  /// The fault, with its line and column.
  std::string describe_fault() const;
};

/// Cuts text into records, and skips the blank ones. A record that starts with `""` is not blank: that is how programs
/// write a missing value that is alone on its line.
class RecordReader {
 public:
  /// Says whether a line that starts with '#' is a comment. It sees that line alone, whatever quotes it opens.
  using CommentTest = std::function<bool(const CsvRecord&)>;

  /// Cells point into `text`, or into `unescaped` where they had doubled quotes.
  RecordReader(std::string_view text, char separator, std::deque<std::string>& unescaped, CommentTest is_comment = {})
      : text_(text), separator_(separator), unescaped_(unescaped), is_comment_(std::move(is_comment)) {}

  /// False at the end.
  bool next(CsvRecord& record);

 private:
  bool at_line_end() const { return at_ == text_.size() || text_[at_] == '\n' || text_[at_] == '\r'; }
  bool at_cell_end() const {
    return at_line_end() || text_[at_] == separator_ || (separator_ == ' ' && text_[at_] == '\t');
  }
  void skip_spaces();
  void skip_line_end();
  bool read_comment(CsvRecord& record);
  void read_cells(CsvRecord& record);
  std::string_view cell(CsvRecord& record);
  std::string_view quoted_cell(CsvRecord& record);

  std::string_view text_;
  char separator_;
  std::deque<std::string>& unescaped_;
  CommentTest is_comment_;
  std::size_t at_ = 0;
  std::int64_t line_ = 1;
};

}  // namespace xgrad::detail
