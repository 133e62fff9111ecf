#include <algorithm>
#include <unordered_map>
#include <xgrad/io/internal/layout.hpp>
#include <xgrad/io/internal/records.hpp>
#include <xgrad/io/internal/sheet.hpp>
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
  if (options.header_line.value_or(0) < 0) fail("header_line must not be negative, and is {}", *options.header_line);
  if (options.skipfooter.value_or(0) < 0) fail("skipfooter must not be negative, and is {}", *options.skipfooter);
}

void check_record(const Record& record, std::size_t width) {
  if (record.fault != nullptr) fail("line {}, column {}: {}", record.line, record.fault_cell + 1, record.fault);
  if (record.cells.size() < width) {
    fail("line {}, column {}: the row ends after {} of {} cells; if it is a note below the table, set skipfooter",
         record.line, record.cells.size() + 1, record.cells.size(), width);
  }
  if (record.extent() > width) {
    fail(
        "line {}, column {}: the row has {} cells, and the table {} columns; a cell that holds the separator needs "
        "quotes",
        record.line, width + 1, record.extent(), width);
  }
}

/// Drops the columns with neither name nor values, and names the others.
void name_columns(Sheet& sheet, const Record& header) {
  std::vector<std::vector<std::string_view>> kept;
  std::unordered_map<std::string, std::size_t> seen;
  for (std::size_t i = 0; i < sheet.columns.size(); ++i) {
    auto& cells = sheet.columns[i];
    std::string name(header.cells.empty() ? "" : header.cells[i]);
    if (name.empty() && std::all_of(cells.begin(), cells.end(), [](auto cell) { return cell.empty(); })) continue;
    if (name.empty()) name = (header.cells.empty() ? "" : "Unnamed: ") + std::to_string(i);
    if (const auto [other, is_new] = seen.emplace(name, i + 1); !is_new) {
      fail("line {}, column {}: the name {} is also column {}'s", header.line, i + 1, excerpt(name), other->second);
    }
    sheet.names.push_back(name);
    sheet.places.push_back(i + 1);
    kept.push_back(std::move(cells));
  }
  sheet.columns = std::move(kept);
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

Sheet::Sheet(std::string source, Input&& input, const io::CsvOptions& options)
    : source(std::move(source)), decimal(options.decimal) {
  check_options(options);
  input.gunzip();
  if (const std::string magic = input.peek(4); magic == "PK\3\4" || magic == "\xD0\xCF\x11\xE0") {
    fail("it is a workbook or a zip archive, not text; save the sheet as CSV");
  }
  text = decode_text(input.read(input.remaining()));
  const Layout layout = find_layout(text, options);
  separator = layout.separator;

  RecordReader reader(text, separator, unescaped);
  Record header;
  while (header.line < layout.header_line && reader.next(header)) {
  }
  if (layout.header_line > 0) check_record(header, layout.width);

  // A footer need not fit the table, so a second reader runs ahead of the first to find where it starts.
  std::optional<RecordReader> scout;
  Record row;
  if (options.skipfooter > 0) scout.emplace(reader);
  for (std::int64_t i = 0; i < options.skipfooter && scout->next(row);) ++i;

  columns.resize(layout.width);
  while ((!scout || scout->next(row)) && reader.next(row)) {
    if (layout.width > 1 && row.cells == header.cells) continue;  // from files that were joined
    const bool is_comment = row.cells[0].starts_with('#') || row.cells[0] == "```";
    if (layout.width > 1 && row.cells.size() == 1 && is_comment) continue;
    check_record(row, layout.width);
    lines.push_back(row.line);
    for (std::size_t i = 0; i < layout.width; ++i) columns[i].push_back(row.cells[i]);
  }
  if (lines.empty()) fail("it has no rows of values");
  name_columns(*this, header);
  if (!options.skipfooter) refuse_totals(*this);
}

void Sheet::fail_at(std::size_t row, std::size_t column, const std::string& fault) const {
  fail("{}: line {}, column {} ({}): {} {}", source, lines[row], places[column], excerpt(names[column]),
       excerpt(columns[column][row]), fault);
}

}  // namespace xgrad::detail
