#pragma once

namespace xgrad::detail {

/// While it lives, this thread runs a model on a batch that it has seen already, so layers keep no statistics of it.
/// It belongs on the stack, around one call.
class SecondPass {
 public:
  SecondPass() { ++depth_; }
  SecondPass(const SecondPass&) = delete;
  SecondPass& operator=(const SecondPass&) = delete;
  ~SecondPass() { --depth_; }

  static bool is_running() { return depth_ > 0; }

 private:
  static inline thread_local constinit int depth_ = 0;
};

}  // namespace xgrad::detail
