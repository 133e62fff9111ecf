#include <iostream>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {

void throw_formatted(const char* pattern, fmt::format_args parts) { throw Error(fmt::vformat(pattern, parts)); }

// One write, so that the warnings of several threads do not interleave.
void warn(std::string_view text) {
  const std::ios_base::Init streams;  // for a call from the constructor of a global
  std::cerr << message("xgrad: warning: {}\n", text);
}

}  // namespace xgrad::detail
