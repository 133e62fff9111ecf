#pragma once

#include <xgrad/io/internal/table/records.hpp>
#include <xgrad/io/table.hpp>

namespace xgrad::detail {

/// Where the table is in a text, and what its columns are.
struct TableLayout {
  char separator = ',';
  /// The line of the column names, or 0 if there is none. The rows start below it.
  std::int64_t header_line = 0;
  /// The number of columns.
  std::size_t width = 0;
  /// A name for each column, or none at all.
  std::vector<std::string> names{};
  /// For each column, whether its first rows are mostly numbers.
  std::vector<bool> numeric{};

  /// Whether a line that starts with '#' is a comment, which it is only if it cannot be a row: "#old,99" is one between
  /// rows of numbers, but "#ff0000,99" is a row where the first column is text.
  bool is_comment(const CsvRecord& line) const;
};

/// Works out from the first rows what the options leave open. It throws if the text can be read in two ways.
TableLayout find_layout(std::string_view text, const io::CsvOptions& options);

}  // namespace xgrad::detail
