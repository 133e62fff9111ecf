#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/linear.hpp>

namespace xgrad::nn {

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options)
    : in_features(detail::at_least("Linear", "in_features", in_features, 0)),
      out_features(detail::at_least("Linear", "out_features", out_features, 0)),
      weight(empty({out_features, in_features}, {.dtype = detail::weight_dtype("Linear", options.dtype)})),
      bias(options.bias ? empty({out_features}, {.dtype = weight.dtype()}) : Tensor()) {
  detail::draw_weights(weight, bias);
  detail::ModuleTree::add_member(*this, "weight", weight);
  detail::ModuleTree::add_member(*this, "bias", bias);
}

std::string Linear::extra_repr() const {
  return detail::message("in_features={}, out_features={}, bias={}", in_features, out_features,
                         detail::python(bias.defined()));
}

}  // namespace xgrad::nn
