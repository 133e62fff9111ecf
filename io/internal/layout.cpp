#include <algorithm>
#include <span>
#include <unordered_map>
#include <xgrad/io/internal/layout.hpp>
#include <xgrad/io/internal/numerals.hpp>
#include <xgrad/io/internal/records.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {
namespace {

using Records = std::span<const Record>;

/// How the text reads with one separator.
struct Reading {
  Layout layout;
  /// Why the header is in doubt, or empty.
  std::string doubt;
  /// The header has words above columns of numbers.
  bool confirmed = false;
  /// Rows that fit the header less those that do not, and then the bytes that are numbers.
  std::pair<std::int64_t, std::size_t> score;
};

bool is_word(std::string_view cell) { return !is_missing(cell) && !is_numeral(cell); }

/// The most common number of cells. Rows of one cell are likely titles and notes, unless they are most of all.
std::size_t usual_size(Records rows) {
  std::unordered_map<std::size_t, std::size_t> counts;
  std::pair<std::size_t, std::size_t> best;
  for (const Record& row : rows) {
    const std::size_t size = row.cells.size();
    best = std::max(best, {counts[size] += size > 1 ? 2 : 1, size});
  }
  return best.second;
}

/// How many columns are mostly numbers in `body`, and above how many of those `row` has a word.
std::pair<std::size_t, std::size_t> words_above_numbers(const Record& row, Records body) {
  std::vector<std::int64_t> votes(row.cells.size());
  for (const Record& below : body) {
    for (std::size_t i = 0; i < std::min(votes.size(), below.cells.size()); ++i) {
      if (!is_missing(below.cells[i])) votes[i] += is_numeral(below.cells[i]) ? 1 : -1;
    }
  }
  std::pair<std::size_t, std::size_t> counts;
  for (std::size_t i = 0; i < votes.size(); ++i) {
    if (votes[i] <= 0) continue;
    ++counts.first;
    if (is_word(row.cells[i])) ++counts.second;
  }
  return counts;
}

/// Whether the numbers among the names, if any, are 0, 1, 2 and on, as pandas names columns by default.
bool has_no_data(const Record& row) {
  std::size_t next = 0;
  for (const std::string_view cell : row.cells) {
    if (is_numeral(cell) && cell != std::to_string(next++)) return false;
  }
  return next == 0 || next > 2;
}

/// The first row that reaches the table's right edge, past titles and comments that happen to reach it too.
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
    const Record& row = rows[header];
    const bool apart = std::any_of(&row + 1, &rows[next] + 1, [](const Record& r) { return r.after_gap; });
    const bool odd = row.cells[0].starts_with('#') || row.extent() > rows[next].cells.size();
    if (!apart && !odd) break;
    const auto [numeric, worded] = words_above_numbers(rows[next], rows.subspan(next + 1));
    if (numeric == 0 || worded < numeric || !has_no_data(rows[next])) break;
    header = next;
  }
  return header;
}

Reading try_separator(std::string_view text, char separator, std::optional<std::int64_t> header_line) {
  constexpr std::size_t sampled_rows = 200;
  std::deque<std::string> unescaped;
  std::vector<Record> rows;
  RecordReader reader(text, separator, unescaped);
  for (Record row; rows.size() < sampled_rows && reader.next(row);) {
    if (row.line >= header_line.value_or(0)) rows.push_back(row);
  }
  Reading reading{.layout = {.separator = separator}, .doubt = {}, .score = {}};
  if (header_line > 0 && (rows.empty() || rows[0].line != *header_line)) {
    reading.doubt = message("no row starts at line {}, which header_line names", *header_line);
  } else if (rows.empty()) {
    reading.doubt = "it has no rows";
  }
  if (!reading.doubt.empty()) return reading;

  const std::size_t size = usual_size(rows);
  std::size_t width = 0;
  for (const Record& row : rows) width = std::max(width, row.cells.size() == size ? row.extent() : 0);
  const std::size_t first = header_line ? 0 : find_header(rows, width);
  const Record& header = rows[first];
  const Records body = Records(rows).subspan(first + 1);
  width = header_line > 0 ? std::max(header.extent(), std::min(width, header.cells.size()))
                          : std::max(width, header.extent());
  reading.layout = {separator, header_line.value_or(header.line), width};
  reading.confirmed = words_above_numbers(header, body).second > 0;

  for (const Record& row : Records(rows).subspan(first)) {
    reading.score.first += row.fault == nullptr && row.cells.size() >= width && row.extent() <= width ? 1 : -1;
    for (const std::string_view cell : row.cells) reading.score.second += is_numeral(cell) ? cell.size() : 0;
  }
  if (header_line) return reading;
  // Without numbers to go by, a row of several cells higher up may be the header, with a name too few.
  const auto rival =
      std::find_if(std::as_const(rows).data(), &header, [](const Record& row) { return row.filled() > 1; });
  const char* advice = "set header_line to the line of the column names, or to 0 if there are none";
  if (!reading.confirmed && rival != &header) {
    reading.doubt = message("line {} has {} columns, but line {} has {}; {}", rival->line, rival->extent(), header.line,
                            width, advice);
  } else if (const auto [numeric, worded] = words_above_numbers(header, body);
             !has_no_data(header) && 2 * worded <= numeric) {
    const auto number = std::find_if(header.cells.begin(), header.cells.end(), is_numeral);
    reading.doubt = message("line {}, column {}: {} could be a column's name or a value; {}", header.line,
                            number - header.cells.begin() + 1, excerpt(*number), advice);
  }
  return reading;
}

/// The separator that Excel's first line "sep=;" names.
std::optional<char> declared_separator(std::string_view text) {
  if (text.starts_with('"')) text.remove_prefix(1);
  if (text.size() > 5 && fold_case(text.substr(0, 4)) == "sep=") return text[4];
  return {};
}

Reading best_reading(std::string_view text, const io::CsvOptions& options) {
  const auto read = [&](char separator) { return try_separator(text, separator, options.header_line); };
  if (const auto separator = options.sep ? options.sep : declared_separator(text)) return read(*separator);

  std::vector<Reading> readings;
  for (const char separator : {',', ';', '\t', '|'}) {
    Reading reading = read(separator);
    if (reading.layout.width > 1) readings.push_back(std::move(reading));
  }
  std::stable_sort(readings.begin(), readings.end(), [](const auto& a, const auto& b) { return a.score > b.score; });
  if (readings.size() > 1 && readings[0].score == readings[1].score) {
    fail("line {}: both {} and {} could separate its cells; set sep",
         std::max<std::int64_t>(readings[0].layout.header_line, 1), excerpt({&readings[0].layout.separator, 1}),
         excerpt({&readings[1].layout.separator, 1}));
  }
  if (!readings.empty() && readings[0].doubt.empty() && readings[0].score.first > 0) return readings[0];

  // Spaces stand inside names and labels, and commas inside numbers, so these two count only where numbers prove them.
  Reading spaced = read(' ');
  const bool proven = options.header_line == 0 ? spaced.score.second > 0 : spaced.confirmed;
  if (spaced.layout.width > 1 && spaced.doubt.empty() && proven && spaced.score.first > 0) return spaced;
  Reading single = read('\0');
  return readings.empty() || single.confirmed ? single : readings[0];
}

}  // namespace

Layout find_layout(std::string_view text, const io::CsvOptions& options) {
  const Reading reading = best_reading(text, options);
  if (!reading.doubt.empty()) fail("{}", reading.doubt);
  return reading.layout;
}

}  // namespace xgrad::detail
