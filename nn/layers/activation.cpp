#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/activation.hpp>

namespace xgrad::nn {

GELU::GELU(GELUOptions settings) : options(std::move(settings)) {
  if (options.approximate != "none" && options.approximate != "tanh") {
    detail::fail("GELU: approximate must be 'none' or 'tanh', but is '{}'", options.approximate);
  }
}

PReLU::PReLU(std::int64_t slopes, const PReLUOptions& options)
    : weight(full({detail::at_least("PReLU", "num_parameters", slopes, 1)}, options.init,
                  {.dtype = detail::weight_dtype("PReLU", options.dtype)})) {
  detail::ModuleTree::add_member(*this, "weight", weight);
}

std::string PReLU::extra_repr() const { return detail::message("num_parameters={}", weight.numel()); }
std::string CELU::extra_repr() const { return "alpha=" + detail::python(alpha); }
std::string GLU::extra_repr() const { return detail::message("dim={}", dim); }
std::string GELU::extra_repr() const { return "approximate='" + options.approximate + "'"; }
std::string LeakyReLU::extra_repr() const { return "negative_slope=" + detail::python(negative_slope); }
std::string ELU::extra_repr() const { return "alpha=" + detail::python(alpha); }
std::string Softmax::extra_repr() const { return detail::message("dim={}", dim); }
std::string LogSoftmax::extra_repr() const { return detail::message("dim={}", dim); }

std::string Hardtanh::extra_repr() const {
  return "min_val=" + detail::python(min_val) + ", max_val=" + detail::python(max_val);
}

std::string Softplus::extra_repr() const {
  return "beta=" + detail::python(options.beta) + ", threshold=" + detail::python(options.threshold);
}

}  // namespace xgrad::nn
