#pragma once

#include <xgrad/io/serialization.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {

/// A sound file holds a value that a `State` cannot, such as a Python object or an array of strings.
class UnknownValue : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void fail_unknown(const char* pattern, const Args&... args) {
  throw UnknownValue(message(pattern, args...));
}

/// Reads one entry of a dict or a list, in any format. The rule is that a value which cannot be read costs only itself:
/// it becomes none with `skip_unknown`, and is otherwise an error that names that option. Damage is always an error.
template <class Read>
State read_entry(const io::LoadOptions& options, const Read& read) {
  try {
    return read();
  } catch (const UnknownValue& error) {
    if (!options.skip_unknown) fail("{}; or set skip_unknown to load the rest, with none in its place", error.what());
    return {};
  }
}

}  // namespace xgrad::detail
