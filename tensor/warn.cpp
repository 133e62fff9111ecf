#include <iostream>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {

// One write, so that the warnings of several threads do not interleave.
void warn(std::string_view text) {
  const std::ios_base::Init streams;  // for a call from the constructor of a global
  std::cerr << message("xgrad: warning: {}\n", text);
}

}  // namespace xgrad::detail
