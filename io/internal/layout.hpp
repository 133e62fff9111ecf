#pragma once

#include <xgrad/io/table.hpp>

namespace xgrad::detail {

/// Where the table is in a text.
struct Layout {
  char separator = ',';
  /// 0 if there is no header.
  std::int64_t header_line = 0;
  /// The number of columns.
  std::size_t width = 0;
};

/// Works out from the first rows what the options leave open. It throws if two readings are equally good.
Layout find_layout(std::string_view text, const io::CsvOptions& options);

}  // namespace xgrad::detail
