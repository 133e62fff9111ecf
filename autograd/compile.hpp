#pragma once

#include <functional>
#include <iosfwd>
#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

namespace detail {
struct Replays;
}

struct CompileOptions {
  /// Runs the function itself beside each replay, and throws a `CompileError` if they differ in anything.
  bool verify = false;
  /// How many recordings are kept. The one that has gone unused for longest makes room.
  std::int64_t max_recordings = 8;
};

/// What all compiled functions have in common. It is a handle: copies share their recordings.
class CompiledBase {
 public:
  /// How often the function has been recorded, and how many calls were replays.
  std::int64_t recordings() const;
  std::int64_t replays() const;
  /// Why it was recorded anew, and for each recording that is kept, its kernels, what was fused, and its memory.
  std::string plan() const;
  friend std::ostream& operator<<(std::ostream& out, const CompiledBase& function);

 private:
  template <class Function>
  friend class Compiled;
  friend struct detail::Replays;
  using Tensors = detail::PoolVector<Tensor>;
  explicit CompiledBase(const CompileOptions& options);
  /// All that the function can have captured from this thread's stack lies above `frame`.
  Tensors call(const Tensors& arguments, const std::function<Tensors(const Tensors&)>& body, const void* frame) const;

  class Cache;
  std::shared_ptr<Cache> cache_;
};

/// What `compile` returns. Call it as the function itself.
template <class Function>
class Compiled : public CompiledBase {
 public:
  Compiled(Function function, const CompileOptions& options)
      : CompiledBase(options), function_(std::make_shared<Function>(std::move(function))) {}

  template <std::convertible_to<Tensor>... Args>
  requires std::invocable<Function&, std::conditional_t<true, const Tensor&, Args>...>
  [[gnu::noinline]] auto operator()(const Args&... arguments) const {
    return run(Tensors{Tensor(arguments)...}, __builtin_frame_address(0), [this](const Tensors& given) {
      return [&]<std::size_t... i>(std::index_sequence<i...>) { return (*function_)(given[i]...); }
      (std::index_sequence_for<Args...>());
    });
  }

  /// For a function that takes its tensors as one vector.
  template <std::same_as<std::vector<Tensor>> Vector = std::vector<Tensor>>
  requires std::invocable<Function&, const Vector&>
  [[gnu::noinline]] auto operator()(const Vector& arguments) const {
    return run(Tensors(arguments.begin(), arguments.end()), __builtin_frame_address(0),
               [this](const Tensors& given) { return (*function_)(Vector(given.begin(), given.end())); });
  }

 private:
  template <class Invoke>
  auto run(const Tensors& arguments, const void* frame, const Invoke& invoke) const {
    using Result = decltype(invoke(arguments));
    static_assert(
        std::is_void_v<Result> || std::derived_from<Result, Tensor> || std::same_as<Result, std::vector<Tensor>>,
        "a compiled function returns nothing, a Tensor or a std::vector<Tensor>");
    const auto body = [&invoke](const Tensors& given) {
      if constexpr (std::is_void_v<Result>) {
        invoke(given);
        return Tensors();
      } else if constexpr (std::derived_from<Result, Tensor>) {
        return Tensors{invoke(given)};
      } else {
        const Result all = invoke(given);
        return Tensors(all.begin(), all.end());
      }
    };
    const Tensors results = call(arguments, body, frame);
    if constexpr (std::derived_from<Result, Tensor>) {
      return results[0];
    } else if constexpr (!std::is_void_v<Result>) {
      return Result(results.begin(), results.end());
    }
  }

  std::shared_ptr<Function> function_;
};

/// Makes a function of tensors quicker. The first call runs it and records its kernels, those of `backward` and `grad`
/// too. Later calls replay them, fused, with no graph and no allocation but the results, which are outside the graph.
///
///     auto step = xg::compile([&](const Tensor& x, const Tensor& y) {
///       Tensor loss = nn::mse_loss(model(x), y);
///       loss.backward();
///       return loss;
///     });
///
/// Tensors that it captures are read and written as they are at each call, and random ops draw afresh. C++ values and
/// branches are fixed at the recording, so reading a tensor's values inside it is a `CompileError`.
template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace xgrad
