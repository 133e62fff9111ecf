#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/internal/slide.hpp>
#include <xgrad/nn/layers/pool.hpp>

namespace xgrad::detail {
namespace {

/// One number if all are equal.
std::string shortest(auto size) {
  const Shape sizes = sizes_of(size);
  return size == sizes[0] ? std::to_string(sizes[0]) : python(sizes);
}

}  // namespace

template <class Size, class Options, Tensor (*Function)(const Tensor&, Size, const Options&)>
std::string Pool<Size, Options, Function>::extra_repr() const {
  const std::string text =
      message("kernel_size={}, stride={}, padding={}", shortest(kernel_size),
              shortest(options.stride == Size(0) ? kernel_size : options.stride), shortest(options.padding));
  if constexpr (requires { options.dilation; }) {
    return message("{}, dilation={}, ceil_mode={}", text, shortest(options.dilation), python(options.ceil_mode));
  } else {
    return text + (options.ceil_mode ? ", ceil_mode=True" : "") +
           (options.count_include_pad ? "" : ", count_include_pad=False");
  }
}

template <class Size, Tensor (*Function)(const Tensor&, Size)>
std::string AdaptivePool<Size, Function>::extra_repr() const {
  return "output_size=" + shortest(output_size);
}

template class Pool<std::int64_t, nn::MaxPoolOptions<std::int64_t>, nn::max_pool1d>;
template class Pool<nn::Size2, nn::MaxPoolOptions<nn::Size2>, nn::max_pool2d>;
template class Pool<std::int64_t, nn::AvgPoolOptions<std::int64_t>, nn::avg_pool1d>;
template class Pool<nn::Size2, nn::AvgPoolOptions<nn::Size2>, nn::avg_pool2d>;
template class Pool<nn::Size3, nn::MaxPoolOptions<nn::Size3>, nn::max_pool3d>;
template class Pool<nn::Size3, nn::AvgPoolOptions<nn::Size3>, nn::avg_pool3d>;
template class AdaptivePool<std::int64_t, nn::adaptive_avg_pool1d>;
template class AdaptivePool<nn::Size2, nn::adaptive_avg_pool2d>;
template class AdaptivePool<nn::Size3, nn::adaptive_avg_pool3d>;
template class AdaptivePool<std::int64_t, nn::adaptive_max_pool1d>;
template class AdaptivePool<nn::Size2, nn::adaptive_max_pool2d>;
template class AdaptivePool<nn::Size3, nn::adaptive_max_pool3d>;

}  // namespace xgrad::detail
