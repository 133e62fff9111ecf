#pragma once

#include <stdexcept>

namespace xgrad {

/// Every failure in xgrad. The message names the operation, the rule that was broken and the actual values.
class [[gnu::visibility("default")]] Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A compiled function does something that cannot be replayed. It would run without `compile`.
class [[gnu::visibility("default")]] CompileError : public Error {
 public:
  using Error::Error;
};

}  // namespace xgrad
