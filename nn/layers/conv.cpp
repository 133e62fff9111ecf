#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/internal/slide.hpp>
#include <xgrad/nn/layers/conv.hpp>

namespace xgrad::detail {
namespace {

template <class Options>
constexpr bool is_transposed = requires {
  &Options::output_padding;
};

template <class Size>
void each_at_least(const char* layer, const char* name, Size size, std::int64_t least) {
  // The upper bound keeps the product of two from overflowing.
  for (const std::int64_t value : sizes_of(size)) within(layer, name, value, least, INT32_MAX);
}

template <class Size>
void check_padding(const char* layer, const nn::ConvOptions<Size>& options) {
  each_at_least(layer, "padding", options.padding.amount, 0);
  if (options.padding.same && options.stride != Size(1)) {
    fail("{}: padding 'same' needs a stride of 1, but it is {}", layer, python(sizes_of(options.stride)));
  }
  const std::string& mode = options.padding_mode;
  if (mode != "zeros" && mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail("{}: padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', but is '{}'", layer, mode);
  }
}

template <class Size>
void check_padding(const char* layer, const nn::BasicConvTransposeOptions<Size>& options) {
  each_at_least(layer, "padding", options.padding, 0);
  each_at_least(layer, "output_padding", options.output_padding, 0);
}

/// The input with any padding that the functions cannot add, and the even padding with zeros that is left to them.
template <class Size>
std::pair<Tensor, Size> pad_input(const Tensor& x, Size kernel_size, const nn::ConvOptions<Size>& options) {
  Shape before = sizes_of(options.padding.amount);
  Shape after = before;
  for (std::int64_t d = 0; options.padding.same && d < before.size(); ++d) {
    const std::int64_t overhang = sizes_of(options.dilation)[d] * (sizes_of(kernel_size)[d] - 1);
    before[d] = overhang / 2;
    after[d] = overhang - before[d];
  }
  const bool zeros = options.padding_mode == std::string_view("zeros");
  if (zeros && before == after) {
    if constexpr (std::same_as<Size, nn::Size3>) return {x, {before[0], before[1], before[2]}};
    if constexpr (std::same_as<Size, nn::Size2>) return {x, {before[0], before[1]}};
    return {x, before[0]};
  }
  std::vector<std::int64_t> amounts;
  for (std::int64_t d = before.size() - 1; d >= 0; --d) amounts.insert(amounts.end(), {before[d], after[d]});
  return {pad(x, amounts, {.mode = zeros ? "constant" : options.padding_mode}), 0};
}

/// ", name=(a, b)", or nothing for the usual value.
template <class Size>
std::string unless(int usual, const char* name, Size size) {
  return size == Size(usual) ? "" : message(", {}={}", name, python(sizes_of(size)));
}

}  // namespace

bool is_same_padding(const std::string& name) {
  if (name != "same" && name != "valid") fail("Conv: padding must be an amount, 'same' or 'valid', but is '{}'", name);
  return name == "same";
}

template <class Size, class Options, auto Function>
Conv<Size, Options, Function>::Conv(std::int64_t in_channels, std::int64_t out_channels, Size kernel_size,
                                    Options settings)
    : in_channels(in_channels), out_channels(out_channels), kernel_size(kernel_size), options(std::move(settings)) {
  const std::string title =
      message("Conv{}{}d", is_transposed<Options> ? "Transpose" : "", sizes_of(kernel_size).size());
  const char* const layer = title.c_str();
  check_padding(layer, options);
  at_least(layer, "in_channels", in_channels, 1);
  at_least(layer, "out_channels", out_channels, 1);
  each_at_least(layer, "kernel_size", kernel_size, 1);
  each_at_least(layer, "stride", options.stride, 1);
  each_at_least(layer, "dilation", options.dilation, 1);
  const std::int64_t groups = at_least(layer, "groups", options.groups, 1);
  if (in_channels % groups != 0 || out_channels % groups != 0) {
    fail("{}: groups ({}) must divide in_channels ({}) and out_channels ({})", layer, groups, in_channels,
         out_channels);
  }
  Shape shape{out_channels, in_channels / groups};
  if (is_transposed<Options>) shape = {in_channels, out_channels / groups};
  for (const std::int64_t size : sizes_of(kernel_size)) shape.push_back(size);
  const DType dtype = weight_dtype(layer, options.dtype);
  weight = empty(shape, {.dtype = dtype});
  if (options.bias) bias = empty({out_channels}, {.dtype = dtype});
  draw_weights(weight, bias);
  ModuleTree::add_member(*this, "weight", weight);
  ModuleTree::add_member(*this, "bias", bias);
}

template <class Size, class Options, auto Function>
Tensor Conv<Size, Options, Function>::forward(const Tensor& x) {
  if constexpr (is_transposed<Options>) {
    return Function(x, weight, bias,
                    {options.stride, options.padding, options.output_padding, options.groups, options.dilation});
  } else {
    const auto [input, padding] = pad_input(x, kernel_size, options);
    return Function(input, weight, bias, {options.stride, padding, options.dilation, options.groups});
  }
}

template <class Size, class Options, auto Function>
std::string Conv<Size, Options, Function>::extra_repr() const {
  std::string padding, output_padding, mode;
  if constexpr (is_transposed<Options>) {
    padding = unless(0, "padding", options.padding);
    output_padding = unless(0, "output_padding", options.output_padding);
  } else {
    padding = options.padding.same ? ", padding=same" : unless(0, "padding", options.padding.amount);
    mode = options.padding_mode == "zeros" ? "" : ", padding_mode=" + options.padding_mode;
  }
  return message("{}, {}, kernel_size={}, stride={}", in_channels, out_channels, python(sizes_of(kernel_size)),
                 python(sizes_of(options.stride))) +
         padding + unless(1, "dilation", options.dilation) + output_padding +
         (options.groups == 1 ? "" : message(", groups={}", options.groups)) + (bias.defined() ? "" : ", bias=False") +
         mode;
}

template class Conv<std::int64_t, nn::ConvOptions<std::int64_t>, nn::conv1d>;
template class Conv<nn::Size2, nn::ConvOptions<nn::Size2>, nn::conv2d>;
template class Conv<nn::Size3, nn::ConvOptions<nn::Size3>, nn::conv3d>;
template class Conv<std::int64_t, nn::BasicConvTransposeOptions<std::int64_t>, nn::conv_transpose1d>;
template class Conv<nn::Size2, nn::BasicConvTransposeOptions<nn::Size2>, nn::conv_transpose2d>;
template class Conv<nn::Size3, nn::BasicConvTransposeOptions<nn::Size3>, nn::conv_transpose3d>;

}  // namespace xgrad::detail
