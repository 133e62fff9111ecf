#pragma once

#include <xgrad/nn/functional/conv.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::detail {

/// True for "same" and false for "valid". Anything else is an error.
bool is_same_padding(const std::string& name);

/// A convolution's padding: an amount, "valid" or "same".
template <class Size>
struct Padding {
  template <std::integral T>
  Padding(T both) : amount(both) {}
  Padding(Integer rows, Integer columns) : amount(rows, columns) {}
  Padding(nn::Size2 size) : amount(size) {}
  Padding(const std::string& name) : same(is_same_padding(name)) {}
  template <std::size_t Length>
  Padding(const char (&name)[Length]) : same(is_same_padding(name)) {}  // NOLINT(modernize-avoid-c-arrays)

  Size amount = 0;
  bool same = false;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `Size` is an integer in one dimension, and a `Size2` in two.
template <class Size>
struct ConvOptions {
  Size stride = 1;
  /// An amount for both sides, "valid" for none, or "same" for an output of the input's size.
  detail::Padding<Size> padding = 0;
  Size dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  /// "zeros", "reflect", "replicate" or "circular".
  std::string padding_mode = "zeros";
  std::optional<DType> dtype{};
};

/// The keyword arguments of `ConvTranspose2d`.
struct ConvTransposeOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Size2 dilation = 1;
  std::optional<DType> dtype{};
};

/// `conv1d` with its own weights, which start uniform within `1 / sqrt(fan_in)` of 0.
class Conv1d : public Layer {
 public:
  Conv1d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel_size,
         ConvOptions<std::int64_t> settings = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  std::int64_t in_channels;
  std::int64_t out_channels;
  std::int64_t kernel_size;
  ConvOptions<std::int64_t> options;
  /// [out_channels, in_channels / groups, kernel_size]
  Tensor weight;
  /// [out_channels], or undefined
  Tensor bias;
};

/// `conv2d` with its own weights, which start uniform within `1 / sqrt(fan_in)` of 0.
class Conv2d : public Layer {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size, ConvOptions<Size2> settings = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  std::int64_t in_channels;
  std::int64_t out_channels;
  Size2 kernel_size;
  ConvOptions<Size2> options;
  /// [out_channels, in_channels / groups, height, width]
  Tensor weight;
  /// [out_channels], or undefined
  Tensor bias;
};

/// `conv_transpose2d` with its own weights.
class ConvTranspose2d : public Layer {
 public:
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2 kernel_size,
                  const ConvTransposeOptions& options = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  std::int64_t in_channels;
  std::int64_t out_channels;
  Size2 kernel_size;
  ConvTransposeOptions options;
  /// [in_channels, out_channels / groups, height, width]
  Tensor weight;
  /// [out_channels], or undefined
  Tensor bias;
};

}  // namespace xgrad::nn
