#pragma once

// A call of a kernel, without its arrays and generators: what a compiled function keeps in order to repeat it.

#include <tuple>
#include <xgrad/tensor/array.hpp>

namespace xgrad {
class Generator;
}

namespace xgrad::detail {

/// Stands for an optional array that is not given.
extern const Array no_array;

/// What a repeated call works on. Each list is in the order of the kernel's arguments, without the absent arrays.
struct CallOperands {
  const Array* outputs;
  const Array* inputs;
  const Generator* const* generators;
};

class KeptCall {
 public:
  virtual ~KeptCall() = default;
  virtual void repeat(CallOperands operands) const = 0;
  /// Whether the kernel and the plain values are known to be the same.
  virtual bool equals(const KeptCall& other) const = 0;

  const void* kernel = nullptr;
};

/// A pointer or a span would dangle. Text is a literal.
template <class T>
constexpr bool can_be_kept = std::same_as<T, const char*> ||
                             (!std::is_pointer_v<T> && !(std::is_trivially_copyable_v<T> && requires(T x) {
                               { x.size() } -> std::same_as<std::size_t>;
                               requires !requires { std::tuple_size<T>::value; };
                             }));

/// One argument. A plain value is copied, and the others are taken from the operands.
template <class T>
struct KeptArgument {
  explicit KeptArgument(T given) : value(std::move(given)) {}
  const T& get(CallOperands& /*operands*/) const { return value; }
  bool operator==(const KeptArgument& other) const {
    if constexpr (std::equality_comparable<T>) return value == other.value;
    return false;
  }
  T value;
};

template <class T>
requires std::same_as<T, Array> || std::same_as<T, Output>
struct KeptArgument<T> {
  explicit KeptArgument(const Array& given) : is_given(given.storage) {}
  const Array& get(CallOperands& operands) const {
    return is_given ? *(std::same_as<T, Output> ? operands.outputs : operands.inputs)++ : no_array;
  }
  bool operator==(const KeptArgument& other) const = default;
  bool is_given;
};

template <>
struct KeptArgument<Generator> {
  explicit KeptArgument(const Generator& /*given*/) {}
  static const Generator& get(CallOperands& operands) { return **operands.generators++; }
  bool operator==(const KeptArgument& /*other*/) const { return false; }
};

template <class AnyKernel, class... Args>
class KeptArguments final : public KeptCall {
 public:
  KeptArguments(const AnyKernel& called, const std::tuple<Args&...>& arguments) : kept_(arguments) { kernel = &called; }

  void repeat(CallOperands operands) const override {
    // Only inside braces are the arguments taken in their order.
    const auto restore = [&](const auto&... each) { return std::tuple<Args...>{each.get(operands)...}; };
    std::apply(*static_cast<const AnyKernel*>(kernel), std::apply(restore, kept_));
  }
  [[gnu::cold]] bool equals(const KeptCall& other) const override {
    return kernel == other.kernel && kept_ == static_cast<const KeptArguments&>(other).kept_;
  }

 private:
  std::tuple<KeptArgument<std::decay_t<Args>>...> kept_;
};

}  // namespace xgrad::detail
