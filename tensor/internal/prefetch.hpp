#pragma once

#include <algorithm>
#include <cstdint>

namespace xgrad::detail {

/// Starts to load a row of a table that will soon be written, so that the waits for scattered rows overlap. In a long
/// row the processor finds the rest by itself.
inline void prefetch_row(const void* table, std::int64_t row, std::int64_t row_bytes) {
  constexpr std::int64_t cache_line = 64;
  const char* start = static_cast<const char*>(table) + row * row_bytes;
  for (std::int64_t at = 0; at < std::min(row_bytes, 8 * cache_line); at += cache_line)
    __builtin_prefetch(start + at, 1);
}

}  // namespace xgrad::detail
