#pragma once

#include <cstdint>

// What a file may declare. Beyond these, no size is believed unless the file has the bytes for it.

namespace xgrad::detail::limits {

/// Containers within containers.
inline constexpr int nesting = 200;
/// Bytes in a pickle or in a header, which describe tensors but do not hold them.
inline constexpr std::int64_t description_bytes = std::int64_t{1} << 28;
/// Elements in one tensor.
inline constexpr std::int64_t elements = std::int64_t{1} << 40;
/// Bytes that a gzipped file may unpack to.
inline constexpr std::int64_t gunzipped_bytes = std::int64_t{1} << 34;
/// A pickle can refer to one list many times, so it may unfold to this many values, and some for each of its bytes.
inline constexpr std::int64_t unfolded_values = std::int64_t{1} << 20;
inline constexpr std::int64_t unfolded_values_per_byte = 16;

}  // namespace xgrad::detail::limits
