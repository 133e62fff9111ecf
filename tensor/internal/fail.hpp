#pragma once

#include <fmt/core.h>
// Newer versions have `vformat` only in the larger header.
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

#include <string>
#include <string_view>
#include <xgrad/tensor/error.hpp>

namespace xgrad::detail {

/// Lets any xgrad type that has a `to_string` (shapes, dtypes, keys) stand in a message.
template <class T>
decltype(auto) printable(const T& value) {
  // Numbers and text convert to a `State::Key`, whose `to_string` adds quotes.
  if constexpr (requires { to_string(value); } && !std::is_arithmetic_v<T> &&
                !std::is_convertible_v<T, std::string_view>) {
    return to_string(value);
  } else {
    return value;
  }
}

/// `fmt::format` that also takes shapes and dtypes.
template <class... Args>
std::string message(const char* pattern, const Args&... args) {
  return
      [&](const auto&... parts) { return fmt::vformat(pattern, fmt::make_format_args(parts...)); }(printable(args)...);
}

/// The part of `fail` that its hundreds of instances share.
[[noreturn]] void throw_formatted(const char* pattern, fmt::format_args parts);

/// Throws an `Error`. By convention the message starts with the operation: "matmul: cannot multiply {} by {}".
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* pattern, const Args&... args) {
  [&](const auto&... parts) { throw_formatted(pattern, fmt::make_format_args(parts...)); }(printable(args)...);
  __builtin_unreachable();
}

/// Writes a warning to the standard error stream.
void warn(std::string_view text);

}  // namespace xgrad::detail
