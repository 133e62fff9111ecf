#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/activation.hpp>

namespace xgrad::nn {

GELU::GELU(GELUOptions settings) : options(std::move(settings)) {
  if (options.approximate != "none" && options.approximate != "tanh") {
    detail::fail("GELU: approximate must be 'none' or 'tanh', but is '{}'", options.approximate);
  }
}

std::string GELU::extra_repr() const { return "approximate='" + options.approximate + "'"; }
std::string LeakyReLU::extra_repr() const { return "negative_slope=" + detail::python(negative_slope); }
std::string ELU::extra_repr() const { return "alpha=" + detail::python(alpha); }
std::string Softmax::extra_repr() const { return detail::message("dim={}", dim); }
std::string LogSoftmax::extra_repr() const { return detail::message("dim={}", dim); }

std::string Softplus::extra_repr() const {
  return "beta=" + detail::python(options.beta) + ", threshold=" + detail::python(options.threshold);
}

}  // namespace xgrad::nn
