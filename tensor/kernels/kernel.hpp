#pragma once

// A kernel is a function from arrays to arrays, and the only kind of code that touches elements. It knows nothing of
// graphs. The other headers in this folder list all of them; cpu/ has their loops, and simd/ the innermost ones.
//
// A kernel reads its `const Array&` arguments, writes its `Output`s, which the caller has made, and takes all else as
// plain values. The caller has checked shapes and dtypes. A compiled function repeats these calls and nothing else, so
// whatever depends on the elements' values, such as a check of them, must happen inside one.

#include <span>
#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/internal/float_mode.hpp>
#include <xgrad/tensor/kernels/kept_call.hpp>
#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad::detail {

/// One call of a kernel.
struct KernelCall {
  const char* name;
  /// The `Kernel`, and a tuple of references to its arguments. `Kernel::arguments_in` gives them their types again.
  const void* kernel = nullptr;
  const void* arguments = nullptr;
  /// Makes what is needed to repeat the call on other arrays, or null if an argument points into the caller's memory.
  std::unique_ptr<KeptCall> (*keep)(const KernelCall& call) = nullptr;
  PoolVector<const Array*> inputs{};
  PoolVector<const Array*> outputs{};
  PoolVector<const Generator*> generators{};
};

/// Adds the arrays and generators among a kernel's arguments to the call. An argument type that holds arrays overloads
/// it.
inline void list_arrays(KernelCall& call, const Array& input) {
  if (input.storage) call.inputs.push_back(&input);
}
inline void list_arrays(KernelCall& call, Output output) {
  if (output->storage) call.outputs.push_back(&*output);
}
inline void list_arrays(KernelCall& call, const Generator& generator) { call.generators.push_back(&generator); }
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

  /// The arguments of a call, or null if it is a call of another kernel.
  const std::tuple<Args&...>* arguments_in(const KernelCall& call) const {
    return call.kernel == this ? static_cast<const std::tuple<Args&...>*>(call.arguments) : nullptr;
  }

 private:
  [[gnu::cold]] static std::unique_ptr<KeptCall> keep(const KernelCall& call) {
    if constexpr ((can_be_kept<std::decay_t<Args>> && ...)) {
      const auto& self = *static_cast<const Kernel*>(call.kernel);
      return std::make_unique<KeptArguments<Kernel, Args...>>(self, *self.arguments_in(call));
    }
    return nullptr;
  }

  [[gnu::cold, gnu::noinline]] void observed(Args... args) const {
    const std::tuple<Args&...> arguments(args...);
    KernelCall call{name_, this, &arguments, keep};
    (list_arrays(call, args), ...);
    const ObservedCall scope(std::move(call));
    body_(args...);
  }

  const char* name_;
  void (*body_)(Args...);
};

}  // namespace xgrad::detail
