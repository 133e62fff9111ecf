#include <algorithm>
#include <xgrad/io/internal/table/numerals.hpp>
#include <xgrad/io/internal/table/records.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {

std::size_t CsvRecord::extent() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

std::size_t CsvRecord::filled() const {
  return cells.size() - std::count(cells.begin(), cells.end(), std::string_view());
}

bool CsvRecord::is_markup() const {
  if (extent() != 1) return false;
  return cells[0] == "```" || cells[0] == "```csv" || cells[0] == "```tsv" ||
         (line == 1 && cells[0].size() <= 5 && fold_case(cells[0]).starts_with("sep="));
}

std::string CsvRecord::describe_fault() const { return message("line {}, column {}: {}", line, fault_cell + 1, fault); }

bool RecordReader::next(CsvRecord& record) {
  for (record.after_gap = false; at_ < text_.size(); record.after_gap = true) {
    record.line = line_;
    skip_spaces();
    if (!read_comment(record)) read_cells(record);
    skip_line_end();
    if (record.extent() > 0 || record.quoted || record.fault != nullptr) return true;
  }
  return false;
}

bool RecordReader::read_comment(CsvRecord& record) {
  if (!is_comment_ || !text_.substr(at_).starts_with('#')) return false;
  const std::string_view line = text_.substr(at_, text_.find_first_of("\r\n", at_) - at_);
  RecordReader(line, separator_, unescaped_).read_cells(record);
  record.comment = line;
  if (is_spreadsheet_error(record.cells[0]) || !is_comment_(record)) return false;
  at_ += line.size();
  return true;
}

void RecordReader::read_cells(CsvRecord& record) {
  record.cells.clear();
  record.comment = {};
  record.fault = nullptr;
  record.quoted = text_.substr(at_).starts_with('"');
  for (;; ++at_) {
    record.cells.push_back(cell(record));
    if (at_line_end()) break;
  }
  // Spaces at the end of a line start no cell, but `""` there is one.
  const bool ends_in_space = separator_ == ' ' && record.cells.size() > 1 && text_[at_ - 1] != '"';
  if (ends_in_space && record.cells.back().empty()) record.cells.pop_back();
}

void RecordReader::skip_spaces() {
  while (at_ < text_.size() && (text_[at_] == ' ' || (text_[at_] == '\t' && separator_ != '\t'))) ++at_;
}

void RecordReader::skip_line_end() {
  // CR CR LF, from a program that translated its line ends twice, is still one line.
  for (const std::string_view end : {"\n", "\r\n", "\r\r\n", "\r"}) {
    if (!text_.substr(at_).starts_with(end)) continue;
    at_ += end.size();
    ++line_;
    return;
  }
}

std::string_view RecordReader::cell(CsvRecord& record) {
  skip_spaces();
  if (text_.substr(at_).starts_with("=\"")) ++at_;  // how Excel is told to keep leading zeros
  if (text_.substr(at_).starts_with('"')) return trim(quoted_cell(record));
  const std::size_t start = at_;
  while (!at_cell_end()) ++at_;
  const std::string_view text = trim(text_.substr(start, at_ - start));
  const bool single_quoted = text.starts_with('\'') && text.find('\'', 1) == text.size() - 1;
  return single_quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::string_view RecordReader::quoted_cell(CsvRecord& record) {
  const auto note = [&](const char* fault) {
    if (record.fault != nullptr) return;
    record.fault = fault;
    record.fault_cell = record.cells.size();
  };
  const std::size_t start = ++at_;
  bool escaped = false;
  while (at_ < text_.size()) {
    if (text_.substr(at_).starts_with("\"\"")) {
      escaped = true;
      at_ += 2;
    } else if (text_[at_] == '"') {
      break;
    } else if (at_line_end()) {
      skip_line_end();
    } else {
      ++at_;
    }
  }
  const std::string_view text = text_.substr(start, at_ - start);
  if (at_ == text_.size()) {
    note("a quote is opened and never closed");
    return text;
  }
  ++at_;
  if (separator_ != ' ') skip_spaces();
  if (!at_cell_end()) note("text follows a closing quote; a quote within quotes is written twice");
  while (!at_cell_end()) ++at_;
  if (!escaped) return text;
  std::string& single = unescaped_.emplace_back();
  for (std::size_t i = 0; i < text.size(); i += text[i] == '"' ? 2 : 1) single += text[i];
  return single;
}

}  // namespace xgrad::detail
