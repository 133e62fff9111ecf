#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/upsample.hpp>

namespace xgrad::nn {

std::string Upsample::extra_repr() const {
  const std::string size = options.size.size() == 1 ? std::to_string(options.size[0]) : detail::python(options.size);
  const std::string amount =
      options.scale_factor ? "scale_factor=" + detail::python(options.scale_factor) : "size=" + size;
  return detail::message("{}, mode='{}'", amount, options.mode);
}

}  // namespace xgrad::nn
