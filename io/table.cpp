#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/table/numerals.hpp>
#include <xgrad/io/internal/table/sheet.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::io {
namespace {

using namespace detail;
using Cells = std::vector<std::string_view>;

/// A form of a column's name in which "Sepal Length" and "sepal_length" are equal.
std::string loose_name(std::string_view name) {
  if (name.size() > 1 && name.starts_with('#')) name.remove_prefix(1);  // the reader drops it from the first name
  std::string loose;
  for (const char c : fold_case(trim(name))) {
    const bool is_space = std::string_view(" _-\t\r\n").find(c) != std::string_view::npos;
    if (!is_space || !loose.ends_with(' ')) loose += is_space ? ' ' : c;
  }
  return loose;
}

std::string listing(const std::vector<std::string>& names) {
  constexpr std::size_t most = 30;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) text += (i > 0 ? ", " : "") + excerpt(names[i]);
  return text + (names.size() > most ? ", ..." : "");
}

/// The decimal mark of the first cell that can be read in only one way: "1,5" can, and "1,500" cannot.
std::optional<char> proven_decimal(const Cells& cells) {
  for (const std::string_view cell : cells) {
    if (cell.find_first_of(".,") == std::string_view::npos) continue;
    const bool with_point = parse_numeral(cell, '.').has_value();
    if (with_point != parse_numeral(cell, ',').has_value()) return with_point ? '.' : ',';
  }
  return {};
}

/// The decimal marks that the table's columns of numbers prove.
std::string proven_decimals(const Sheet& sheet) {
  std::string marks;
  for (const Cells& cells : sheet.columns) {
    const std::optional<char> mark = proven_decimal(cells);
    if (mark && marks.find(*mark) == std::string::npos && numeric_votes(cells) >= 0) marks += *mark;
  }
  return marks;
}

/// A column's decimal mark. Its own cells decide, or else the other columns, or else the custom that goes with the
/// separator. `marks` remembers what the other columns prove, so that they are searched only once.
char decimal_of(const Sheet& sheet, std::size_t column, std::optional<std::string>& marks) {
  const Cells& cells = sheet.columns[column];
  if (const auto mark = sheet.decimal ? sheet.decimal : proven_decimal(cells)) return *mark;
  const auto has_mark = [](std::string_view cell) { return cell.find_first_of(".,") != std::string_view::npos; };
  const auto doubtful =
      std::find_if(cells.begin(), cells.end(), [&](auto cell) { return has_mark(cell) && is_numeral(cell); });
  if (doubtful == cells.end()) return '.';
  if (!marks) marks = proven_decimals(sheet);
  if (marks->size() == 1) return marks->front();
  // Semicolons come from where "1.500" is an integer, and so may a column that has it beside plain integers.
  const bool beside_integers =
      std::any_of(cells.begin(), cells.end(), [&](auto cell) { return !has_mark(cell) && is_numeral(cell); });
  const bool has_comma = std::any_of(cells.begin(), cells.end(), [](auto cell) { return cell.find(',') != cell.npos; });
  if (!has_comma && marks->empty() && (sheet.separator == ',' || (sheet.separator != ';' && !beside_integers)))
    return '.';
  sheet.fail_at(doubtful - cells.begin(), column,
                "could have a decimal mark or a mark for thousands; set decimal to '.' or ','");
}

/// Stores a number, unless the dtype would turn it into another.
bool store(const Numeral& numeral, std::byte* to, DType dtype) {
  if (is_floating_point(dtype)) {
    convert(to, dtype, 1, &numeral.value, float64, 1, 1);
    double stored = 0;
    convert(&stored, float64, 1, to, dtype, 1, 1);
    return std::isinf(stored) == std::isinf(numeral.value);
  }
  constexpr double exact_below = 0x1p53;
  if (!numeral.integer && !(std::abs(numeral.value) < exact_below && std::trunc(numeral.value) == numeral.value))
    return false;
  const std::int64_t integer = numeral.integer ? *numeral.integer : static_cast<std::int64_t>(numeral.value);
  std::int64_t stored = 0;
  convert(to, dtype, 1, &integer, int64, 1, 1);
  convert(&stored, int64, 1, to, dtype, 1, 1);
  return stored == integer;
}

/// What labels are sorted by. Those of one class have the same key.
using LabelKey = std::tuple<double, std::int64_t, std::string>;

/// Without a `decimal` mark, labels are text.
LabelKey label_key(std::string_view label, bool exact, std::optional<char> decimal) {
  if (const auto numeral = decimal ? parse_numeral(label, *decimal) : std::nullopt) {
    const bool is_long = std::abs(numeral->value) >= 0x1p53;  // long identifiers differ where their doubles do not
    const bool by_spelling = exact || (is_long && !numeral->integer);
    return {numeral->value, is_long ? numeral->integer.value_or(0) : 0,
            std::string(by_spelling ? label : numeral->unit)};
  }
  if (!exact && label.size() > 1 && label.ends_with('.')) label.remove_suffix(1);
  return {HUGE_VAL, 1, exact ? std::string(label) : fold_case(label)};
}

}  // namespace

std::int64_t Table::size() const { return std::ssize(sheet_->lines); }

const std::vector<std::string>& Table::columns() const { return sheet_->names; }

std::optional<std::int64_t> Table::find(const std::string& column) const {
  const auto& names = sheet_->names;
  if (const auto exact = sheet_->positions.find(column); exact != sheet_->positions.end()) return exact->second;
  std::optional<std::int64_t> found;
  for (std::int64_t i = 0; i < std::ssize(names); ++i) {
    if (loose_name(names[i]) != loose_name(column)) continue;
    if (found)
      fail("{}: {} could be {} or {}", sheet_->source, excerpt(column), excerpt(names[*found]), excerpt(names[i]));
    found = i;
  }
  return found;
}

std::size_t Table::position(const std::string& column) const {
  if (const auto found = find(column)) return *found;
  fail("{}: there is no column {}; the columns are {}", sheet_->source, excerpt(column), listing(sheet_->names));
}

bool Table::is_numeric(const std::string& column) const {
  return numeric_votes(sheet_->columns[position(column)]) >= 0;
}

std::vector<std::string> Table::text(const std::string& column) const {
  const Cells& cells = sheet_->columns[position(column)];
  return {cells.begin(), cells.end()};
}

Tensor Table::numbers(const std::string& column, const NumbersOptions& options) const {
  return numbers(std::vector{column}, options).view({size()});
}

Tensor Table::numbers(const std::vector<std::string>& columns, const NumbersOptions& options) const {
  const Sheet& sheet = *sheet_;
  const DType dtype = options.dtype.value_or(get_default_dtype());
  Array values({size(), columns.size()}, dtype);
  std::optional<std::string> marks;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t column = position(columns[i]);
    const char decimal = decimal_of(sheet, column, marks);
    std::optional<std::string_view> unit;
    for (std::size_t row = 0; row < sheet.lines.size(); ++row) {
      const std::string_view cell = sheet.columns[column][row];
      std::optional<Numeral> numeral = parse_numeral(cell, decimal);
      if (!numeral) numeral = parse_boolean(cell);
      if (numeral) {
        if (!unit) unit = numeral->unit;
        if (unit != numeral->unit) sheet.fail_at(row, column, "does not have the unit of the cells above it");
      } else if (!is_missing(cell)) {
        sheet.fail_at(
            row, column,
            is_numeral(cell) ? message("is not a number where the decimal mark is '{}'", decimal) : "is not a number");
      } else if (options.missing) {
        numeral = Numeral{*options.missing, {}, {}};
      } else {
        sheet.fail_at(row, column, "is a missing value; fill it in, or give the option 'missing' a value");
      }
      if (!store(*numeral, values.data + (row * columns.size() + i) * element_size(dtype), dtype)) {
        sheet.fail_at(row, column, message("does not fit {}", dtype));
      }
    }
  }
  return make_tensor(std::move(values));
}

Classes Table::classes(const std::string& column, const ClassesOptions& options) const {
  const Sheet& sheet = *sheet_;
  const std::size_t at = position(column);
  const Cells& cells = sheet.columns[at];

  // Each spelling is looked at once, in the row where it first stands.
  std::unordered_map<std::string_view, std::int64_t> class_of;
  std::vector<std::size_t> firsts;
  bool all_numbers = true;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (!class_of.emplace(cells[row], 0).second) continue;
    if (cells[row].empty() && !options.missing)
      sheet.fail_at(row, at, "is no label; fill it in, or give the option 'missing' one");
    all_numbers = all_numbers && (cells[row].empty() || is_numeral(cells[row]));
    firsts.push_back(row);
  }
  const auto label = [&](std::size_t row) { return cells[row].empty() ? *options.missing : std::string(cells[row]); };
  std::optional<char> decimal;
  if (all_numbers) decimal = sheet.decimal.value_or(proven_decimal(cells).value_or('.'));
  const auto key = [&](std::string_view text) { return label_key(text, options.exact, decimal); };

  std::vector<std::string> names = options.names;
  if (names.empty()) {
    std::map<LabelKey, std::string> sorted;
    for (const std::size_t row : firsts) sorted.emplace(key(label(row)), label(row));
    for (const auto& entry : sorted) names.push_back(entry.second);
  }
  std::map<LabelKey, std::int64_t> numbering;
  for (const std::string& name : names) {
    if (!numbering.emplace(key(name), numbering.size()).second) fail("classes: the names hold {} twice", excerpt(name));
  }
  std::unordered_map<std::int64_t, std::string> first_spelling;
  for (const std::size_t row : firsts) {
    const auto found = numbering.find(key(label(row)));
    if (found == numbering.end()) sheet.fail_at(row, at, "is none of the classes " + listing(names));
    class_of[cells[row]] = found->second;
    const std::string& first = first_spelling.emplace(found->second, label(row)).first->second;
    if (first == label(row)) continue;
    warn(message("{}: line {}: the label {} is taken for {}; set exact to keep them apart", sheet.source,
                 sheet.lines[row], excerpt(label(row)), excerpt(first)));
  }
  Array indices({size()}, int64);
  for (std::size_t row = 0; row < cells.size(); ++row) indices.as<std::int64_t>()[row] = class_of[cells[row]];
  return {make_tensor(std::move(indices)), std::move(names)};
}

Table read_csv(const std::string& path, const CsvOptions& options) {
  return in_context("read_csv: " + path,
                    [&] { return Table(std::make_shared<Sheet>(path, InputFile(path), options)); });
}

Table read_csv(std::istream& in, const CsvOptions& options) {
  return in_context("read_csv", [&] { return Table(std::make_shared<Sheet>("Table", InputFile(in), options)); });
}

}  // namespace xgrad::io
