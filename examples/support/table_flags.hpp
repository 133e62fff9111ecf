#pragma once

#include <xgrad/io/table.hpp>

#include "flags.hpp"

namespace example {

/// The arguments that name a table, and that settle what its file leaves in doubt.
class TableFlags {
 public:
  explicit TableFlags(Flags& flags);
  /// Call it after the flags are parsed.
  xgrad::io::Table read() const;

 private:
  std::string file_, sep_, decimal_;
  std::int64_t header_line_ = -1, skipfooter_ = -1, skip_rows_ = -1;
  bool row_names_ = false;
};

}  // namespace example
