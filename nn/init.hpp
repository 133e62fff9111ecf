#pragma once

#include <xgrad/autograd/tensor.hpp>

// Each function fills a tensor in place, unseen by autograd, and returns it. From the same seed it draws PyTorch's
// numbers. A weight [out, in, ...] has a fan-in of `in` and a fan-out of `out`, each times the remaining sizes.

namespace xgrad::nn::init {

/// Every element becomes `value`; 0; 1.
Tensor constant_(const Tensor& x, Scalar value);
Tensor zeros_(const Tensor& x);
Tensor ones_(const Tensor& x);
/// Uniform on [a, b).
Tensor uniform_(const Tensor& x, double a = 0, double b = 1, const GeneratorOptions& options = {});
/// Normal, with the standard deviation `std`.
Tensor normal_(const Tensor& x, double mean = 0, double std = 1, const GeneratorOptions& options = {});

/// The keyword arguments of `trunc_normal_`.
struct TruncNormalOptions {
  double mean = 0;
  double std = 1;
  /// The bounds are values, not multiples of `std`.
  double a = -2;
  double b = 2;
  std::optional<Generator> generator{};
};
/// Normal, but within [a, b].
Tensor trunc_normal_(const Tensor& x, const TruncNormalOptions& options = {});

/// The gain that suits "linear", "conv1d" and its kin, "sigmoid", "tanh", "relu", "leaky_relu" or "selu".
double calculate_gain(const std::string& nonlinearity, double negative_slope = 0.01);

/// The keyword arguments of `xavier_uniform_`, `xavier_normal_` and `orthogonal_`.
struct GainOptions {
  double gain = 1;
  std::optional<Generator> generator{};
};
/// A standard deviation of `gain * sqrt(2 / (fan_in + fan_out))` (Glorot and Bengio, 2010).
Tensor xavier_uniform_(const Tensor& x, const GainOptions& options = {});
Tensor xavier_normal_(const Tensor& x, const GainOptions& options = {});
/// Orthonormal rows or columns, whichever are fewer, times `gain` (Saxe et al., 2013). Further dimensions count as
/// columns.
Tensor orthogonal_(const Tensor& x, const GainOptions& options = {});

/// The keyword arguments of `kaiming_uniform_` and `kaiming_normal_`.
struct KaimingOptions {
  /// The negative slope of "leaky_relu".
  double a = 0;
  /// "fan_in" keeps the variance going forward, and "fan_out" going backward.
  std::string mode = "fan_in";
  std::string nonlinearity = "leaky_relu";
  std::optional<Generator> generator{};
};
/// A standard deviation of `gain / sqrt(fan)` (He et al., 2015).
Tensor kaiming_uniform_(const Tensor& x, const KaimingOptions& options = {});
Tensor kaiming_normal_(const Tensor& x, const KaimingOptions& options = {});

}  // namespace xgrad::nn::init

namespace xgrad::detail {

/// While it lives, the random functions of `nn::init` on this thread draw nothing.
class SkipInit {
 public:
  SkipInit();
  SkipInit(const SkipInit&) = delete;
  SkipInit& operator=(const SkipInit&) = delete;
  ~SkipInit();
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// Returns the model that `make()` builds, without drawing its weights. Those take no memory and read as NaN, until
/// `load_state_dict` or a function of `nn::init` gives them values.
template <std::invocable Make>
auto skip_init(Make make) {
  const detail::SkipInit skip;
  return make();
}
/// The same for `Model(arguments...)`: `auto model = nn::skip_init<Llama>(config);`
template <class Model, class... Arguments>
Model skip_init(Arguments&&... arguments) {
  return skip_init([&] { return Model(std::forward<Arguments>(arguments)...); });
}

}  // namespace xgrad::nn
