#pragma once

#include <deque>
#include <unordered_map>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/table.hpp>

namespace xgrad::detail {

/// What a `Table` holds: a file's text, cut into a rectangle of cells.
struct Sheet {
  /// `source` starts the messages of later errors.
  Sheet(std::string source, InputFile&& input, const io::CsvOptions& options);
  Sheet(const Sheet&) = delete;
  Sheet& operator=(const Sheet&) = delete;

  /// Throws an error about a cell, with its line and column.
  [[noreturn]] void fail_at(std::size_t row, std::size_t column, const std::string& fault) const;

  std::string source;
  std::string text;                   // the cells point into this
  std::deque<std::string> unescaped;  // or, if they had doubled quotes, into this
  char separator = ',';
  std::optional<char> decimal;

  std::vector<std::string> names;
  std::unordered_map<std::string, std::size_t> positions;  // of each name
  std::vector<std::vector<std::string_view>> columns;
  /// The line of each row, and the number in the file of each column, both from 1.
  std::vector<std::int64_t> lines;
  std::vector<std::size_t> places;
};

}  // namespace xgrad::detail
