#include <cmath>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/layer.hpp>

namespace xgrad::detail {

std::int64_t at_least(const char* layer, const char* name, std::int64_t value, std::int64_t least) {
  if (value < least) fail("{}: {} must be at least {}, but is {}", layer, name, least, value);
  return value;
}

std::int64_t within(const char* layer, const char* name, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value > most) fail("{}: {} must be at most {}, but is {}", layer, name, most, value);
  return at_least(layer, name, value, least);
}

double probability(const char* layer, const char* name, double value) {
  if (std::isnan(value) || value < 0 || value > 1) fail("{}: {} must lie in [0, 1], but is {}", layer, name, value);
  return value;
}

double epsilon(const char* layer, double eps) {
  if (!std::isfinite(eps) || eps < 0) fail("{}: eps must be finite and not negative, but is {}", layer, eps);
  return eps;
}

DType weight_dtype(const char* layer, std::optional<DType> dtype) {
  const DType chosen = dtype.value_or(get_default_dtype());
  if (!is_floating_point(chosen)) fail("{}: dtype must be a floating-point one, but is {}", layer, chosen);
  return chosen;
}

void draw_weights(const Tensor& weight, const Tensor& bias) {
  // The same bound as the bias's, but rounded as PyTorch rounds it.
  nn::init::kaiming_uniform_(weight, {.a = std::sqrt(5.0)});
  if (!bias.defined()) return;
  const std::int64_t fan_in = weight.numel() == 0 ? 0 : weight.numel() / weight.size(0);
  const double bound = fan_in == 0 ? 0 : 1 / std::sqrt(static_cast<double>(fan_in));
  nn::init::uniform_(bias, -bound, bound);
}

Tensor draw_gates(const Shape& shape, DType dtype) {
  const double bound = 1 / std::sqrt(static_cast<double>(shape[1]));
  return nn::init::uniform_(empty(shape, {.dtype = dtype}).flatten(0, 1).detach(), -bound, bound);
}

std::string python(bool value) { return value ? "True" : "False"; }

std::string python(double value) {
  const std::string text = message("{}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string python(const std::optional<double>& value) { return value ? python(*value) : "None"; }

std::string python(const Shape& tuple) {
  const std::string list = to_string(tuple);
  return "(" + list.substr(1, list.size() - 2) + (tuple.size() == 1 ? ",)" : ")");
}

}  // namespace xgrad::detail
