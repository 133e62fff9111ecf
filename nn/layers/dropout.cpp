#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/dropout.hpp>

namespace xgrad::nn {

Dropout::Dropout(double p) : p(detail::probability("Dropout", "p", p)) {}

std::string Dropout::extra_repr() const { return "p=" + detail::python(p); }

}  // namespace xgrad::nn
