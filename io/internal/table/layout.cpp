#include <algorithm>
#include <span>
#include <unordered_map>
#include <xgrad/io/internal/table/layout.hpp>
#include <xgrad/io/internal/table/numerals.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/internal/fail.hpp>

// The first rows are read once with each possible separator, and the readings are compared. The rule is that a line
// keeps the meaning that it has on its face: rows that do not fit their header are an error, and never a reason to
// take the header for a title, a comment for a name, or a separator for a decimal mark.

namespace xgrad::detail {
namespace {

using Records = std::span<const CsvRecord>;

constexpr const char* header_advice = "set header_line to the line of the column names, or to 0 if there are none";

/// The most common number of cells. Rows of one cell are likely titles and notes, so they count half.
std::size_t usual_size(Records rows) {
  std::unordered_map<std::size_t, std::size_t> counts;
  std::pair<std::size_t, std::size_t> best;
  for (const CsvRecord& row : rows) {
    const std::size_t size = row.cells.size();
    best = std::max(best, {counts[size] += size > 1 ? 2 : 1, size});
  }
  return best.second;
}

/// For each of the first `width` columns, whether it has more numbers than words.
std::vector<bool> numeric_columns(Records rows, std::size_t width) {
  std::vector<std::int64_t> votes(width);
  for (const CsvRecord& row : rows) {
    for (std::size_t i = 0; i < std::min(width, row.cells.size()); ++i) votes[i] += numeric_vote(row.cells[i]);
  }
  std::vector<bool> numeric(width);
  for (std::size_t i = 0; i < width; ++i) numeric[i] = votes[i] > 0;
  return numeric;
}

/// Whether more than half of all cells pass a test.
bool most_cells(Records rows, bool (*test)(std::string_view)) {
  std::int64_t balance = 0;
  for (const CsvRecord& row : rows) balance += 2 * std::ranges::count_if(row.cells, test) - std::ssize(row.cells);
  return balance > 0;
}

bool has_numeral(const CsvRecord& row) { return std::ranges::any_of(row.cells, is_numeral); }
bool has_word(const CsvRecord& row) { return std::ranges::any_of(row.cells, is_word); }
bool is_fraction(std::string_view cell) { return cell.find_first_of(".,") != cell.npos && is_numeral(cell); }

/// Whether a row of whole numbers stands above fractions, as years stand above measurements.
bool is_unlike_body(const CsvRecord& row, Records body) {
  return std::ranges::none_of(row.cells, is_fraction) && most_cells(body, is_fraction);
}

/// Whether the rows' first cells are 0, 1, 2 and so on, as in pandas, or 1, 2, 3 and so on, as in R.
bool rows_are_numbered(Records rows) {
  std::size_t next = !rows.empty() && rows[0].cells[0] == "0" ? 0 : 1;
  return std::ranges::all_of(rows, [&](const CsvRecord& row) { return row.cells[0] == std::to_string(next++); });
}

/// Whether a row names its columns 0, 1, 2 and so on, as pandas does, and something shows that these are not values.
bool columns_are_numbered(const CsvRecord& row, Records body) {
  std::size_t next = 0;
  for (const std::string_view cell : row.cells) {
    if (is_numeral(cell) && cell != std::to_string(next++)) return false;
  }
  if (row.cells[0].empty() && rows_are_numbered(body)) return next > 0;
  return next > 2 && (next < row.extent() || is_unlike_body(row, body));
}

/// What a possible header has above the columns of numbers. Words there are the best sign of a header.
struct AboveNumbers {
  AboveNumbers(const CsvRecord& row, Records body) {
    const std::vector<bool> numeric = numeric_columns(body, row.cells.size());
    for (std::size_t i = 0; i < numeric.size(); ++i) {
      if (numeric[i] && !row.cells[i].empty()) ++(is_word(row.cells[i]) ? words : values);
    }
  }

  std::size_t words = 0;
  std::size_t values = 0;
};

/// The first row that reaches the table's right edge. One that is set apart by a blank row, or is too long, is a title
/// if the next has names for all the columns of numbers.
std::size_t find_header(Records rows, std::size_t width) {
  const auto next_full = [&](std::size_t i) {
    while (i < rows.size() && rows[i].extent() < width) ++i;
    return i;
  };
  std::size_t header = next_full(0);
  constexpr int longest_preamble = 50;
  for (int i = 0; i < longest_preamble; ++i) {
    const std::size_t next = next_full(header + 1);
    if (next == rows.size()) break;
    const CsvRecord& row = rows[header];
    const bool apart = std::any_of(&row + 1, &rows[next] + 1, [](const CsvRecord& r) { return r.after_gap; });
    if (!apart && row.extent() <= rows[next].cells.size()) break;
    const AboveNumbers above(rows[next], rows.subspan(next + 1));
    if (above.words == 0 || above.values > 0 || has_numeral(rows[next])) break;
    header = next;
  }
  return header;
}

/// How the first rows read with one separator.
class Reading {
 public:
  Reading(std::string_view text, char separator, const io::CsvOptions& options, std::deque<std::string>& unescaped)
      : layout{.separator = separator} {
    // Where every line starts with '#', as in a table of colours, only those with a space after it are comments.
    for (const std::string_view mark : {"#", "# "}) {
      if (rows_.empty()) take_sample(text, mark, options.header_line.value_or(0), unescaped);
    }
    if (options.header_line > 0 && !comment_ && (rows_.empty() || rows_[0].line != options.header_line)) {
      doubt = message("no row starts at line {}, which header_line names", *options.header_line);
    } else if (rows_.empty()) {
      doubt = "it has no rows of values";
    } else {
      size_ = usual_size(rows_);
      for (const CsvRecord& row : rows_) {
        if (row.cells.size() == size_) layout.width = std::max(layout.width, row.extent());
      }
      choose_header(options, unescaped);
    }
  }

  /// Whether this reading raises no doubt, and most rows fit it.
  bool is_sound() const { return doubt.empty() && score.first > 0; }
  /// Whether the separator stands in most rows below the first.
  bool splits_rows() const { return !rows_.empty() && usual_size(Records(rows_).subspan(1)) > 1; }
  bool splits_all() const {
    return !rows_.empty() && std::ranges::all_of(rows_, [](const CsvRecord& row) { return row.cells.size() > 1; });
  }
  bool splits_line(std::int64_t line) const {
    return std::ranges::any_of(rows_, [&](const CsvRecord& row) { return row.line == line && row.extent() > 1; });
  }
  bool is_mostly_numbers() const { return splits_rows() && most_cells(Records(rows_).subspan(1), is_numeral); }

  TableLayout layout;
  /// Why the header is in doubt, as the message of an error, or empty.
  std::string doubt;
  /// The header has words above columns of numbers.
  bool confirmed = false;
  /// Something else shows that the cells are real: names in quotes, row names, or numbers with no header row.
  bool plausible = false;
  /// The header is one name short, and the rows start with 1, 2, 3.
  bool numbered_rows = false;
  /// The rows that fit the header less those that do not; then, to break a tie, the bytes that are numbers.
  std::pair<std::int64_t, std::size_t> score;

 private:
  /// Reads the first rows from `first_line` on, and the one comment that could name their columns.
  void take_sample(std::string_view text, std::string_view mark, std::int64_t first_line,
                   std::deque<std::string>& unescaped) {
    constexpr std::size_t sampled_rows = 200;
    RecordReader reader(text, layout.separator, unescaped,
                        [&](const CsvRecord& r) { return r.comment.starts_with(mark); });
    comment_.reset();
    bool gap = false;
    for (CsvRecord row; rows_.size() < sampled_rows && reader.next(row);) {
      gap = gap || row.after_gap || row.extent() == 0;
      if (row.line < first_line || row.is_markup() || (row.extent() == 0 && row.fault == nullptr)) continue;
      if (row.comment.empty()) {
        rows_.emplace_back(row).after_gap = std::exchange(gap, false);
      } else if (rows_.empty() && (first_line == 0 || row.line == first_line)) {
        comment_ = row;
      }
    }
  }

  /// The comment's cells without its '#', which stays only where it is a name by itself.
  CsvRecord names_in_comment(std::deque<std::string>& unescaped) const {
    CsvRecord names;
    RecordReader(comment_->comment.substr(1), layout.separator, unescaped).next(names);
    names.line = comment_->line;
    return names.cells.empty() || names.cells[0].empty() ? *comment_ : names;
  }

  /// The header is the line that an option names, or else a row with names, or else the last comment above the rows.
  void choose_header(const io::CsvOptions& options, std::deque<std::string>& unescaped) {
    const Records rows = rows_;
    if (options.header_line == 0) return accept(nullptr, rows);
    const CsvRecord names = comment_ ? names_in_comment(unescaped) : CsvRecord();
    if (comment_ && options.header_line) return accept(names.cells.size() < size_ ? &*comment_ : &names, rows);
    if (accept_row_names(options)) return;
    if (options.header_line) return accept(rows.data(), rows.subspan(1));

    const std::size_t first = find_header(rows, layout.width);
    const std::string why = header_doubt(first);
    const bool is_proven = why.empty() && AboveNumbers(rows[first], rows.subspan(first + 1)).words > 0;
    if (comment_ && !is_proven) {
      // NumPy and gnuplot write no header row. They put the names, if any, into the last comment.
      const bool fits = names.extent() >= layout.width && names.extent() <= size_ && names.fault == nullptr;
      if (fits && !has_numeral(names)) {
        if (has_word(rows[0]) && !has_numeral(rows[0])) {
          doubt = message("line {} could be a comment or the column names; {}", names.line, header_advice);
        }
        return accept(&names, rows);
      }
      if (!has_word(rows[0]) && !is_unlike_body(rows[0], rows.subspan(1))) return accept(nullptr, rows);
    }
    if (!why.empty()) doubt = why + row_names_advice_;
    accept(&rows[first], rows.subspan(first + 1));
  }

  /// Why the row at `first` may not be the header, or nothing.
  std::string header_doubt(std::size_t first) const {
    const CsvRecord& header = rows_[first];
    const Records body = Records(rows_).subspan(first + 1);
    const AboveNumbers above(header, body);
    const CsvRecord* rival = std::find_if(rows_.data(), &header, [](const CsvRecord& row) { return row.filled() > 1; });
    if (above.words == 0 && rival != &header) {
      return message("line {} has {} columns, but line {} has {}; {}", rival->line, rival->extent(), header.line,
                     header.extent(), header_advice);
    }
    if (above.words + above.values == 0 && body.size() > 1 && body[0].after_gap && !body[1].after_gap) {
      return message("line {} could be a title or the column names; {}", header.line, header_advice);
    }
    const bool has_values = has_numeral(header) ? above.words <= above.values : above.words == 0 && above.values > 0;
    if (!has_values || columns_are_numbered(header, body)) return {};
    const auto value = std::ranges::find_if(header.cells, [](auto cell) { return !cell.empty() && !is_word(cell); });
    return message("line {}, column {}: {} could be a column's name or a value; {}", header.line,
                   value - header.cells.begin() + 1, excerpt(*value), header_advice);
  }

  /// R starts each row with its name, and leaves that column out of the header. A header that lacks its last name looks
  /// the same, so it takes a program's quotes, or an option, to read it this way. Returns whether it was.
  bool accept_row_names(const io::CsvOptions& options) {
    const auto top = std::ranges::find_if(rows_, [&](const CsvRecord& row) { return row.cells.size() == size_; });
    if (top == rows_.begin() || top[-1].extent() + 1 != size_ || top[-1].cells.size() + 1 != size_) return false;
    if (options.header_line && top[-1].line != options.header_line) return false;
    const Records body(top, rows_.end());
    numbered_rows = body.size() > 2 && rows_are_numbered(body);
    const bool by_program = top[-1].quoted && (numbered_rows || std::ranges::all_of(body, &CsvRecord::quoted)) &&
                            has_numeral(*top) && AboveNumbers(*top, body.subspan(1)).words == 0;
    if (!options.row_names && !by_program && !(options.header_line && numbered_rows)) {
      row_names_advice_ =
          message("; if each row starts with its name, which line {} leaves out, set row_names{}", top[-1].line,
                  layout.separator == ',' ? "; if the commas mark decimals, set decimal" : "");
      return false;
    }
    CsvRecord header = top[-1];
    header.cells.insert(header.cells.begin(), "");
    accept(&header, body);
    plausible = true;
    return true;
  }

  /// Settles on a header, or on none, and rates how well the rows fit it.
  void accept(const CsvRecord* header, Records body) {
    const bool has_header_row = header != nullptr && body.data() != rows_.data();
    if (header != nullptr) {
      layout.width = std::max(header->extent(), std::min(layout.width, header->cells.size()));
      layout.header_line = header->line;
      layout.names.assign(header->cells.begin(), header->cells.begin() + std::ptrdiff_t(layout.width));
      if (header->fault != nullptr && doubt.empty()) doubt = header->describe_fault();
      confirmed = has_header_row && AboveNumbers(*header, body).words > 0;
    }
    layout.numeric = numeric_columns(body, layout.width);
    const auto rate = [&](const CsvRecord& row) {
      score.first += row.fits(layout.width) ? 1 : -1;
      for (const std::string_view cell : row.cells) score.second += is_numeral(cell) ? cell.size() : 0;
    };
    if (header != nullptr) rate(*header);
    for (const CsvRecord& row : body) rate(row);
    plausible = has_header_row ? header->quoted : score.second > 0;
  }

  std::vector<CsvRecord> rows_;
  std::optional<CsvRecord> comment_;
  std::size_t size_ = 0;  // the usual number of cells in a row
  std::string row_names_advice_;
};

/// The separator that Excel's first line "sep=;" names.
std::optional<char> declared_separator(std::string_view text) {
  if (text.starts_with('"')) text.remove_prefix(1);
  if (text.size() > 5 && fold_case(text.substr(0, 4)) == "sep=") return text[4];
  return {};
}

/// Throws if the second best reading is as good as the best, or has its header in what the best takes for a title.
void refuse_tie(const Reading& best, const Reading& second) {
  const std::int64_t line = second.layout.header_line;
  const bool starts_higher = !best.confirmed && second.splits_rows() && line > 0 && line < best.layout.header_line;
  if (best.score != second.score && !starts_higher) return;
  fail("line {}: both {} and {} could separate its cells; set sep", std::max<std::int64_t>(line, 1),
       excerpt({&best.layout.separator, 1}), excerpt({&second.layout.separator, 1}));
}

Reading best_reading(std::string_view text, const io::CsvOptions& options, std::deque<std::string>& unescaped) {
  const auto read = [&](char separator) { return Reading(text, separator, options, unescaped); };
  if (const auto separator = options.sep ? options.sep : declared_separator(text)) return read(*separator);

  std::vector<Reading> readings;
  for (const char separator : {',', ';', '\t', '|'}) {
    Reading reading = read(separator);
    if (reading.layout.width > 1 || reading.splits_all()) readings.push_back(std::move(reading));
  }
  std::stable_sort(readings.begin(), readings.end(), [](const auto& a, const auto& b) { return a.score > b.score; });
  if (readings.size() > 1) refuse_tie(readings[0], readings[1]);
  if (!readings.empty() && readings[0].is_sound()) return readings[0];

  // Spaces also stand inside names and labels, so they separate only where something proves it.
  Reading spaced = read(' ');
  if (spaced.layout.width > 1 && spaced.is_sound() && (spaced.confirmed || spaced.plausible)) return spaced;

  // What is left is one column, whose numbers may hold commas and spaces, or else an error.
  Reading single = read('\0');
  const auto rules_out_single = [&](const Reading& other) {
    return other.splits_line(single.layout.header_line) || (other.numbered_rows && !options.decimal);
  };
  if (!readings.empty()) {
    // In one column of text, a few cells may hold a separator. Such a reading starts lower down, and fits badly.
    const Reading& best = readings[0];
    const bool by_chance =
        best.layout.header_line > single.layout.header_line && best.score.first <= 0 && !best.confirmed;
    if ((!single.confirmed && !by_chance) || std::ranges::any_of(readings, rules_out_single)) return best;
  }
  return spaced.is_mostly_numbers() && rules_out_single(spaced) ? spaced : single;
}

}  // namespace

bool TableLayout::is_comment(const CsvRecord& line) const {
  // A spreadsheet fills a cell with these signs if its number does not fit.
  const bool overflows =
      line.extent() > 1 && line.cells[0].size() >= 3 && line.cells[0].find_first_not_of('#') == std::string_view::npos;
  if (overflows && line.line > header_line && width > 1 && line.fits(width)) return false;
  if (line.line <= header_line || (width > 0 && numeric[0]) || (width > 1 && line.cells.size() == 1)) return true;
  if (!line.comment.starts_with("# ")) return false;
  if (!line.fits(width) || (width > 1 && line.extent() == 1)) return true;
  for (std::size_t i = 0; i < width; ++i) {
    if (numeric[i] && is_word(line.cells[i])) return true;
  }
  return false;
}

TableLayout find_layout(std::string_view text, const io::CsvOptions& options) {
  std::deque<std::string> unescaped;
  const Reading reading = best_reading(text, options, unescaped);
  if (!reading.doubt.empty()) fail("{}", reading.doubt);
  return reading.layout;
}

}  // namespace xgrad::detail
