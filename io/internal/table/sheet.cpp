#include <algorithm>
#include <xgrad/io/internal/table/layout.hpp>
#include <xgrad/io/internal/table/numerals.hpp>
#include <xgrad/io/internal/table/sheet.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::detail {
namespace {

void check_options(const io::CsvOptions& options) {
  if (options.sep && std::string_view("\"\n\r").find(*options.sep) != std::string_view::npos) {
    fail("sep cannot be a quote or a line end");
  }
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("decimal must be '.' or ',', not {}", excerpt({&*options.decimal, 1}));
  }
  const auto check_count = [](const char* name, std::optional<std::int64_t> count) {
    if (count.value_or(0) < 0) fail("{} must not be negative, and is {}", name, *count);
  };
  check_count("header_line", options.header_line);
  check_count("skipfooter", options.skipfooter);
  check_count("skip_rows_after_header", options.skip_rows_after_header);
}

/// Whether a line in a table of several columns is no row: the header again, from files that were joined, or a lone
/// `""`.
bool is_filler(const CsvRecord& row, const TableLayout& layout) {
  if (row.cells.size() == 1) return row.fault == nullptr && row.cells[0].empty();
  return row.fits(layout.names.size()) && !layout.names.empty() &&
         std::equal(layout.names.begin(), layout.names.end(), row.cells.begin());
}

void check_record(const CsvRecord& record, std::size_t width) {
  if (record.fault != nullptr) fail("{}", record.describe_fault());
  if (record.cells.size() < width) {
    fail(
        "line {}, column {}: the row ends after {} of {} cells; if it is a note below the table, set skipfooter, and "
        "if the separator is another, set sep",
        record.line, record.cells.size() + 1, record.cells.size(), width);
  }
  if (record.extent() > width) {
    fail(
        "line {}, column {}: the row has {} cells, and the table {} columns; a cell that holds the separator needs "
        "quotes, and if every row starts with its name, set row_names",
        record.line, width + 1, record.extent(), width);
  }
}

/// Drops the columns with neither name nor values, and names the others.
void name_columns(Sheet& sheet, const TableLayout& layout) {
  std::vector<std::vector<std::string_view>> kept;
  for (std::size_t i = 0; i < sheet.columns.size(); ++i) {
    auto& cells = sheet.columns[i];
    std::string name = layout.names.empty() ? "" : layout.names[i];
    if (name.empty() && std::all_of(cells.begin(), cells.end(), [](auto cell) { return cell.empty(); })) continue;
    if (name.empty()) name = (layout.names.empty() ? "" : "Unnamed: ") + std::to_string(i);
    if (const auto [other, is_new] = sheet.positions.emplace(name, kept.size()); !is_new) {
      fail("line {}, column {}: the name {} is also column {}'s", layout.header_line, i + 1, excerpt(name),
           sheet.places[other->second]);
    }
    sheet.names.push_back(name);
    sheet.places.push_back(i + 1);
    kept.push_back(std::move(cells));
  }
  sheet.columns = std::move(kept);
}

/// A first row of units, such as "kg,m,-", or of dashes, would pass for a sample whose numbers are missing.
void refuse_units(const Sheet& sheet) {
  if (std::ranges::any_of(sheet.columns, [](const auto& cells) { return numeric_vote(cells[0]) > 0; })) return;
  std::size_t dashes = 0;
  std::size_t units = 0;   // words above numbers
  std::size_t others = 0;  // labels, and marks such as "NA"
  for (const auto& cells : sheet.columns) {
    if (cells[0].empty()) continue;
    if (cells[0].find_first_not_of("-=:[]()") == std::string_view::npos || cells[0] == "–" || cells[0] == "—") {
      ++dashes;
    } else if (is_word(cells[0]) && !is_spreadsheet_error(cells[0]) && numeric_votes(std::span(cells).subspan(1)) > 0) {
      ++units;
    } else {
      ++others;
    }
  }
  if (units > 1 || (dashes + units > 0 && others == 0)) {
    fail("line {}: it looks like a row of units; set skip_rows_after_header to 1 to drop it, or to 0 to keep it",
         sheet.lines[0]);
  }
}

/// A last row of sums would pass for one more sample.
void refuse_totals(const Sheet& sheet) {
  for (std::size_t i = 0; i < sheet.columns.size(); ++i) {
    const auto& cells = sheet.columns[i];
    const std::string last = fold_case(cells.back().substr(0, cells.back().find(':')));
    const bool is_total = last == "total" || last == "totals" || last == "grand total" || last == "sum";
    if (is_total && std::count(cells.begin(), cells.end(), cells.back()) == 1) {
      fail("line {}, column {}: {} looks like a row of totals; set skipfooter to 1 to drop it, or to 0 to keep it",
           sheet.lines.back(), sheet.places[i], excerpt(cells.back()));
    }
  }
}

}  // namespace

Sheet::Sheet(std::string source, InputFile&& input, const io::CsvOptions& options)
    : source(std::move(source)), decimal(options.decimal) {
  check_options(options);
  input.gunzip();
  if (const std::string magic = input.peek(4); magic == "PK\3\4" || magic == "\xD0\xCF\x11\xE0") {
    fail("it is a workbook or a zip archive, not text; save the sheet as CSV");
  }
  text = decode_text(input.read(input.remaining()));
  const TableLayout layout = find_layout(text, options);
  separator = layout.separator;

  RecordReader reader(text, separator, unescaped, [&](const CsvRecord& line) { return layout.is_comment(line); });

  // A footer need not fit the table, so a second reader runs ahead of the first to find where it starts.
  std::optional<RecordReader> scout;
  CsvRecord row;
  if (options.skipfooter > 0) scout.emplace(reader);
  for (std::int64_t i = 0; i < options.skipfooter && scout->next(row);) ++i;

  columns.resize(layout.width);
  std::int64_t to_skip = options.skip_rows_after_header.value_or(0);
  std::int64_t after_blank = 0;  // the first line that a blank one parts from the row above
  while ((!scout || scout->next(row)) && reader.next(row)) {
    if (row.line <= layout.header_line || !row.comment.empty() || row.is_markup() || to_skip-- > 0) continue;
    if (layout.width > 1 && is_filler(row, layout)) continue;
    check_record(row, layout.width);
    if (row.after_gap && !lines.empty() && after_blank == 0) after_blank = row.line;
    lines.push_back(row.line);
    for (std::size_t i = 0; i < layout.width; ++i) columns[i].push_back(row.cells[i]);
  }
  if (lines.empty()) fail("it has no rows of values");
  if (layout.width == 1 && after_blank > 0) {
    warn(message("{}: line {} is blank and is passed over; if it is a missing value, write \"\" there", this->source,
                 after_blank - 1));
  }
  name_columns(*this, layout);
  if (!options.skip_rows_after_header && layout.header_line > 0) refuse_units(*this);
  if (!options.skipfooter) refuse_totals(*this);
}

void Sheet::fail_at(std::size_t row, std::size_t column, const std::string& fault) const {
  fail("{}: line {}, column {} ({}): {} {}", source, lines[row], places[column], excerpt(names[column]),
       excerpt(columns[column][row]), fault);
}

}  // namespace xgrad::detail
