#pragma once

#include <stdexcept>

namespace xgrad {

/// Every failure in xgrad. The message names the operation, the rule that was broken and the actual values.
class [[gnu::visibility("default")]] Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace xgrad
