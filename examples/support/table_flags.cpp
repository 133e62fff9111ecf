#include "table_flags.hpp"

namespace example {
namespace {

std::optional<char> character(const std::string& flag) {
  if (flag == "tab" || flag == "\\t") return '\t';
  if (flag.size() > 1) throw xgrad::Error("'" + flag + "' is not one character");
  return flag.empty() ? std::nullopt : std::optional(flag[0]);
}

std::optional<std::int64_t> count(std::int64_t flag) { return flag < 0 ? std::nullopt : std::optional(flag); }

}  // namespace

TableFlags::TableFlags(Flags& flags) {
  flags.require("FILE", &file_, "The table");
  flags.add("--sep", &sep_, "The character between cells, or 'tab', where the file leaves doubt");
  flags.add("--decimal", &decimal_, "The decimal mark, where the file leaves doubt");
  flags.add("--header-line,--header_line", &header_line_, "The line of the column names; 0 for none, -1 to find it");
  flags.add("--skipfooter", &skipfooter_, "Rows to drop at the end");
  flags.add("--skip-rows-after-header,--skip_rows_after_header", &skip_rows_, "Rows to drop below the header");
  flags.add("--row-names,--row_names", &row_names_, "Each row starts with a name that the header leaves out, as in R");
}

xgrad::io::Table TableFlags::read() const {
  return xgrad::io::read_csv(file_, {.sep = character(sep_),
                                     .header_line = count(header_line_),
                                     .skipfooter = count(skipfooter_),
                                     .decimal = character(decimal_),
                                     .skip_rows_after_header = count(skip_rows_),
                                     .row_names = row_names_});
}

}  // namespace example
