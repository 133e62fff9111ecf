#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/reshape.hpp>

namespace xgrad::nn {

std::string Flatten::extra_repr() const { return detail::message("start_dim={}, end_dim={}", start_dim, end_dim); }
std::string PixelShuffle::extra_repr() const { return detail::message("upscale_factor={}", upscale_factor); }
std::string PixelUnshuffle::extra_repr() const { return detail::message("downscale_factor={}", downscale_factor); }

std::string Unflatten::extra_repr() const {
  return detail::message("dim={}, unflattened_size={}", dim, detail::python(unflattened_size));
}

}  // namespace xgrad::nn
