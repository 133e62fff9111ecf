#pragma once

// A kernel is a function from arrays to arrays, and the only kind of code that touches elements. It knows nothing of
// graphs. The other headers in this folder list all of them; cpu/ has their loops, and simd/ the innermost ones.
//
// A kernel reads its `const Array&` arguments, writes its `Output`s, which the caller has made, and takes all else as
// plain values. The caller has checked shapes and dtypes.

#include <span>
#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/internal/float_mode.hpp>
#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad::detail {

/// Stands for an optional array that is not given.
extern const Array no_array;

/// One call of a kernel.
struct KernelCall {
  const char* name;
  PoolVector<const Array*> inputs{};
  PoolVector<const Array*> outputs{};
};

/// Adds the arrays among a kernel's arguments to the call. An argument type that holds arrays overloads it.
inline void list_arrays(KernelCall& call, const Array& input) {
  if (input.storage) call.inputs.push_back(&input);
}
inline void list_arrays(KernelCall& call, Output output) {
  if (output->storage) call.outputs.push_back(&*output);
}
void list_arrays(KernelCall& /*call*/, const auto& /*plain value*/) {}

/// Sees the kernels that a thread calls, under a `ModeGuard` of `Mode::observer`. It does not see those that they call.
class KernelObserver {
 public:
  virtual ~KernelObserver() = default;
  virtual void before(const KernelCall& call) = 0;
  virtual void after(const KernelCall& /*call*/) noexcept {}
};

/// Tells this thread's observers of a call, at its own start and end.
class ObservedCall {
 public:
  explicit ObservedCall(KernelCall call);
  ObservedCall(const ObservedCall&) = delete;
  ObservedCall& operator=(const ObservedCall&) = delete;
  ~ObservedCall();

 private:
  KernelCall call_;
  bool is_outermost_;
};

template <class Signature>
class Kernel;

/// The one point that every call of a kernel passes.
template <class... Args>
class Kernel<void(Args...)> {
 public:
  constexpr Kernel(const char* name, void (*body)(Args...)) : name_(name), body_(body) {}

  void operator()(Args... args) const {
    const FloatModeGuard no_traps;
    mode_value(Mode::observer) == nullptr ? body_(args...) : observed(args...);
  }

 private:
  [[gnu::noinline]] void observed(Args... args) const {
    KernelCall call{name_};
    (list_arrays(call, args), ...);
    const ObservedCall scope(std::move(call));
    body_(args...);
  }

  const char* name_;
  void (*body_)(Args...);
};

}  // namespace xgrad::detail
