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
  Padding(Integer planes, Integer rows, Integer columns) : amount(planes, rows, columns) {}
  Padding(nn::Size2 size) : amount(size) {}
  Padding(nn::Size3 size) : amount(size) {}
  Padding(const std::string& name) : same(is_same_padding(name)) {}
  template <std::size_t Length>
  Padding(const char (&name)[Length]) : same(is_same_padding(name)) {}  // NOLINT(modernize-avoid-c-arrays)

  Size amount = 0;
  bool same = false;
};

/// A convolution or a transposed one, as `Options` says. Its weights start uniform within `1 / sqrt(fan_in)` of 0.
template <class Size, class Options, auto Function>
class Conv : public nn::Layer {
 public:
  Conv(std::int64_t in_channels, std::int64_t out_channels, Size kernel_size, Options settings = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  std::int64_t in_channels;
  std::int64_t out_channels;
  Size kernel_size;
  Options options;
  /// [out_channels, in_channels / groups, kernel...]; if transposed, [in_channels, out_channels / groups, kernel...]
  Tensor weight;
  /// [out_channels], or undefined
  Tensor bias;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `Size` is an integer in one dimension, a `Size2` in two and a `Size3` in three.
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

/// The keyword arguments of the transposed convolutions.
template <class Size>
struct BasicConvTransposeOptions {
  Size stride = 1;
  Size padding = 0;
  Size output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Size dilation = 1;
  std::optional<DType> dtype{};
};
using ConvTransposeOptions = BasicConvTransposeOptions<Size2>;

/// `conv1d` with its own weights: `Conv1d(in_channels, out_channels, kernel_size, options)`.
class Conv1d : public detail::Conv<std::int64_t, ConvOptions<std::int64_t>, conv1d> {
  using Conv::Conv;
};

/// `conv2d` with its own weights: `Conv2d(in_channels, out_channels, kernel_size, options)`.
class Conv2d : public detail::Conv<Size2, ConvOptions<Size2>, conv2d> {
  using Conv::Conv;
};

/// `conv3d` with its own weights: `Conv3d(in_channels, out_channels, kernel_size, options)`.
class Conv3d : public detail::Conv<Size3, ConvOptions<Size3>, conv3d> {
  using Conv::Conv;
};

/// `conv_transpose1d` with its own weights: `ConvTranspose1d(in_channels, out_channels, kernel_size, options)`.
class ConvTranspose1d : public detail::Conv<std::int64_t, BasicConvTransposeOptions<std::int64_t>, conv_transpose1d> {
  using Conv::Conv;
};

/// `conv_transpose2d` with its own weights: `ConvTranspose2d(in_channels, out_channels, kernel_size, options)`.
class ConvTranspose2d : public detail::Conv<Size2, BasicConvTransposeOptions<Size2>, conv_transpose2d> {
  using Conv::Conv;
};

/// `conv_transpose3d` with its own weights: `ConvTranspose3d(in_channels, out_channels, kernel_size, options)`.
class ConvTranspose3d : public detail::Conv<Size3, BasicConvTransposeOptions<Size3>, conv_transpose3d> {
  using Conv::Conv;
};

}  // namespace xgrad::nn
