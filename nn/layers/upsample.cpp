#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/upsample.hpp>

namespace xgrad::nn {

Upsample::Upsample(InterpolateOptions settings) : options(std::move(settings)) {
  detail::check_interpolation("Upsample", options);
}

std::string Upsample::extra_repr() const {
  std::string numbers;
  for (const std::int64_t size : options.size) numbers += ", " + std::to_string(size);
  for (const double factor : options.scale_factor) numbers += ", " + detail::python(factor);
  const bool single = options.size.size() + options.scale_factor.size() == 1;
  return detail::message(single ? "{}={}, mode='{}'" : "{}=({}), mode='{}'",
                         options.size.empty() ? "scale_factor" : "size", numbers.erase(0, 2), options.mode);
}

}  // namespace xgrad::nn
