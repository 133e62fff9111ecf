#include <algorithm>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/conv.hpp>

namespace xgrad::detail {

bool is_same_padding(const std::string& name) {
  if (name != "same" && name != "valid") fail("Conv: padding must be an amount, 'same' or 'valid', but is '{}'", name);
  return name == "same";
}

}  // namespace xgrad::detail

namespace xgrad::nn {
namespace {

Shape sizes_of(std::int64_t size) { return {size}; }
Shape sizes_of(Size2 size) { return {size.height, size.width}; }

template <class Size>
void each_at_least(const char* layer, const char* name, Size size, std::int64_t least) {
  // The upper bound keeps the product of two from overflowing.
  for (const std::int64_t value : sizes_of(size)) detail::within(layer, name, value, least, INT32_MAX);
}

/// Checks what all convolutions have, and makes their weights: [rows, columns / groups, kernel...].
template <class Conv>
void build(const char* layer, Conv& conv, std::int64_t rows, std::int64_t columns) {
  detail::at_least(layer, "in_channels", conv.in_channels, 1);
  detail::at_least(layer, "out_channels", conv.out_channels, 1);
  each_at_least(layer, "kernel_size", conv.kernel_size, 1);
  each_at_least(layer, "stride", conv.options.stride, 1);
  each_at_least(layer, "dilation", conv.options.dilation, 1);
  const std::int64_t groups = detail::at_least(layer, "groups", conv.options.groups, 1);
  if (conv.in_channels % groups != 0 || conv.out_channels % groups != 0) {
    detail::fail("{}: groups ({}) must divide in_channels ({}) and out_channels ({})", layer, groups, conv.in_channels,
                 conv.out_channels);
  }
  Shape shape{rows, columns / groups};
  for (const std::int64_t size : sizes_of(conv.kernel_size)) shape.push_back(size);
  const DType dtype = detail::weight_dtype(layer, conv.options.dtype);
  conv.weight = empty(shape, {.dtype = dtype});
  if (conv.options.bias) conv.bias = empty({conv.out_channels}, {.dtype = dtype});
  detail::draw_weights(conv.weight, conv.bias);
  detail::ModuleTree::add_member(conv, "weight", conv.weight);
  detail::ModuleTree::add_member(conv, "bias", conv.bias);
}

template <class Size>
void check_padding(const char* layer, const ConvOptions<Size>& options) {
  each_at_least(layer, "padding", options.padding.amount, 0);
  if (options.padding.same && options.stride != Size(1)) {
    detail::fail("{}: padding 'same' needs a stride of 1, but it is {}", layer, options.stride);
  }
  const std::string& mode = options.padding_mode;
  if (mode != "zeros" && mode != "reflect" && mode != "replicate" && mode != "circular") {
    detail::fail("{}: padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', but is '{}'", layer, mode);
  }
}

/// Calls `function`, which pads only with zeros and evenly, after padding in any other way.
template <class Conv, class Function>
Tensor convolve(const Conv& conv, const Tensor& x, Function function) {
  using Size = decltype(conv.kernel_size);
  const ConvOptions<Size>& options = conv.options;
  const auto with_padding = [&](const Tensor& input, Size padding) {
    return function(input, conv.weight, conv.bias, {options.stride, padding, options.dilation, options.groups});
  };
  Shape before = sizes_of(options.padding.amount);
  Shape after = before;
  for (std::int64_t d = 0; options.padding.same && d < before.size(); ++d) {
    const std::int64_t overhang = sizes_of(options.dilation)[d] * (sizes_of(conv.kernel_size)[d] - 1);
    before[d] = overhang / 2;
    after[d] = overhang - before[d];
  }
  const bool zeros = options.padding_mode == std::string_view("zeros");
  if (zeros && before == after) {
    if constexpr (std::same_as<Size, Size2>) {
      return with_padding(x, {before[0], before[1]});
    } else {
      return with_padding(x, before[0]);
    }
  }
  std::vector<std::int64_t> amounts;
  for (std::int64_t d = before.size() - 1; d >= 0; --d) amounts.insert(amounts.end(), {before[d], after[d]});
  return with_padding(pad(x, amounts, {.mode = zeros ? "constant" : options.padding_mode}), 0);
}

/// ", name=(a, b)", or nothing for the usual value.
template <class Size>
std::string unless(int usual, const char* name, Size size) {
  return size == Size(usual) ? "" : detail::message(", {}={}", name, detail::python(sizes_of(size)));
}

template <class Conv>
std::string describe_conv(const Conv& conv, const std::string& padding, const std::string& output_padding = "") {
  const auto& options = conv.options;
  return detail::message("{}, {}, kernel_size={}, stride={}", conv.in_channels, conv.out_channels,
                         detail::python(sizes_of(conv.kernel_size)), detail::python(sizes_of(options.stride))) +
         padding + unless(1, "dilation", options.dilation) + output_padding +
         (options.groups == 1 ? "" : detail::message(", groups={}", options.groups)) +
         (conv.bias.defined() ? "" : ", bias=False");
}

template <class Conv>
std::string describe_padded(const Conv& conv) {
  const auto& options = conv.options;
  return describe_conv(conv, options.padding.same ? ", padding=same" : unless(0, "padding", options.padding.amount)) +
         (options.padding_mode == "zeros" ? "" : ", padding_mode=" + options.padding_mode);
}

}  // namespace

Conv1d::Conv1d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel_size,
               ConvOptions<std::int64_t> settings)
    : in_channels(in_channels), out_channels(out_channels), kernel_size(kernel_size), options(std::move(settings)) {
  check_padding("Conv1d", options);
  build("Conv1d", *this, out_channels, in_channels);
}

Tensor Conv1d::forward(const Tensor& x) { return convolve(*this, x, conv1d); }
std::string Conv1d::extra_repr() const { return describe_padded(*this); }

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size, ConvOptions<Size2> settings)
    : in_channels(in_channels), out_channels(out_channels), kernel_size(kernel_size), options(std::move(settings)) {
  check_padding("Conv2d", options);
  build("Conv2d", *this, out_channels, in_channels);
}

Tensor Conv2d::forward(const Tensor& x) { return convolve(*this, x, conv2d); }
std::string Conv2d::extra_repr() const { return describe_padded(*this); }

ConvTranspose2d::ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size,
                                 const ConvTransposeOptions& options)
    : in_channels(in_channels), out_channels(out_channels), kernel_size(kernel_size), options(options) {
  each_at_least("ConvTranspose2d", "padding", options.padding, 0);
  each_at_least("ConvTranspose2d", "output_padding", options.output_padding, 0);
  build("ConvTranspose2d", *this, in_channels, out_channels);
}

Tensor ConvTranspose2d::forward(const Tensor& x) {
  return conv_transpose2d(x, weight, bias,
                          {options.stride, options.padding, options.output_padding, options.groups, options.dilation});
}

std::string ConvTranspose2d::extra_repr() const {
  return describe_conv(*this, unless(0, "padding", options.padding),
                       unless(0, "output_padding", options.output_padding));
}

}  // namespace xgrad::nn
