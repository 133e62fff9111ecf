#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::detail {
struct Sheet;
}

namespace xgrad::io {

/// The keyword arguments of `read_csv`. What is unset is worked out from the file, or is an error if the file is
/// ambiguous.
struct CsvOptions {
  /// Between cells. A space stands for any run of spaces and tabs.
  std::optional<char> sep{};
  /// The line of the column names, counted from 1. With 0 there is none, and the columns are named "0", "1", ...
  std::optional<std::int64_t> header_line{};
  /// Rows to leave out at the end, such as totals and notes.
  std::optional<std::int64_t> skipfooter{};
  /// '.' or ','. The other, a space or an apostrophe may group thousands.
  std::optional<char> decimal{};
  /// Rows to leave out below the header, such as one of units.
  std::optional<std::int64_t> skip_rows_after_header{};
  /// If the header is one name short, the column without a name is the first: it holds the rows' names, as in R.
  bool row_names = false;
};

/// The keyword arguments of `Table::numbers`.
struct NumbersOptions {
  std::optional<DType> dtype{};
  /// What stands for a cell that is empty or says "NA", "NaN", "null", "?" or the like. Unset, that is an error.
  std::optional<double> missing{};
};

/// The keyword arguments of `Table::classes`.
struct ClassesOptions {
  /// The classes, in their order, such as those of the training set. Any other label is then an error.
  std::vector<std::string> names{};
  /// The label of an empty cell. Unset, that is an error.
  std::optional<std::string> missing{};
  /// Every spelling is a class of its own. Otherwise equal numbers, such as "042" and "42.0", are one class, and so are
  /// labels that differ only in letter case, Unicode form or a final full stop; both with a warning.
  bool exact = false;
};

/// A column of labels: row `i` has the class `names[indices[i]]`.
struct Classes {
  Tensor indices;
  std::vector<std::string> names;
};

/// The cells of a CSV or TSV file. A column is found by its name; failing that, whatever the letter case and whether
/// words are joined by spaces, `_` or `-`. An error about a cell gives its line and column.
class Table {
 public:
  explicit Table(std::shared_ptr<const detail::Sheet> sheet) : sheet_(std::move(sheet)) {}

  /// The number of rows below the header.
  std::int64_t size() const;
  /// The names, in the file's order. One that the file leaves empty is "Unnamed: " and its position from 0.
  const std::vector<std::string>& columns() const;
  /// A column's position, if there is one of that name.
  std::optional<std::int64_t> find(const std::string& column) const;
  /// Whether at least half of the column's cells that are not missing hold numbers, or `True` and `False`.
  bool is_numeric(const std::string& column) const;

  /// One column as a vector, of the default dtype unless another is named.
  Tensor numbers(const std::string& column, const NumbersOptions& options = {}) const;
  /// Several as a matrix with a row for each of the table's.
  Tensor numbers(const std::vector<std::string>& columns, const NumbersOptions& options = {}) const;
  Tensor numbers(std::initializer_list<std::string> columns, const NumbersOptions& options = {}) const {
    return numbers(std::vector<std::string>(columns), options);
  }
  /// A column's labels as int64 classes, in alphabetical order, or by value if they are all numbers.
  Classes classes(const std::string& column, const ClassesOptions& options = {}) const;
  /// A column's cells, without their quotes and surrounding spaces.
  std::vector<std::string> text(const std::string& column) const;

 private:
  std::size_t position(const std::string& column) const;

  std::shared_ptr<const detail::Sheet> sheet_;
};

/// Reads a table of delimited text, gzipped or not, as people and spreadsheets save it.
Table read_csv(const std::string& path, const CsvOptions& options = {});
Table read_csv(std::istream& in, const CsvOptions& options = {});

}  // namespace xgrad::io
