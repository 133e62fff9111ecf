#pragma once

#include <xgrad/nn/containers.hpp>
#include <xgrad/nn/layers/transformer.hpp>

// Stacks of the layers in transformer.hpp. As in PyTorch, a stack is made of copies of one layer, which all start with
// its weights.

namespace xgrad::detail {

template <class Base, class Block>
class TransformerStack : public Base {
 public:
  TransformerStack(const Block& layer, std::int64_t num_layers);
  /// With a layer, such as a `LayerNorm`, for the last output.
  TransformerStack(const Block& layer, std::int64_t num_layers, Incoming<nn::Layer> last)
      : TransformerStack(layer, num_layers) {
    norm = &this->register_module("norm", std::move(last.owner));
  }

  nn::ModuleList<Block> layers;
  /// It may be null.
  nn::Layer* norm = nullptr;

 protected:
  Tensor run(Tensor x, const auto&... arguments) {
    for (Block& layer : layers) x = layer(x, arguments...);
    return norm != nullptr ? (*norm)(x) : x;
  }
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// The keyword arguments of a call of `TransformerEncoder`.
struct TransformerEncoderCallOptions {
  Tensor mask{};
  Tensor src_key_padding_mask{};
  bool is_causal = false;
};

/// `TransformerEncoder(layer, num_layers)`, or with a norm as a third argument.
class TransformerEncoder : public detail::TransformerStack<Layer, TransformerEncoderLayer> {
 public:
  using TransformerStack::TransformerStack;
  Tensor forward(const Tensor& x) override { return forward(x, {}); }
  Tensor forward(const Tensor& x, const TransformerEncoderCallOptions& call);
  Tensor operator()(const Tensor& x, const TransformerEncoderCallOptions& call = {});
};

/// `TransformerDecoder(layer, num_layers)`, or with a norm as a third argument.
class TransformerDecoder : public detail::TransformerStack<Module, TransformerDecoderLayer> {
 public:
  using TransformerStack::TransformerStack;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const TransformerDecoderCallOptions& call = {});
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const TransformerDecoderCallOptions& call = {});
};

/// The keyword arguments of `Transformer`. Those from `dim_feedforward` on go to its layers.
struct TransformerOptions {
  std::int64_t d_model = 512;
  std::int64_t nhead = 8;
  std::int64_t num_encoder_layers = 6;
  std::int64_t num_decoder_layers = 6;
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  std::string activation = "relu";
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;
  bool bias = true;
  std::optional<DType> dtype{};
};

/// The keyword arguments of a call of `Transformer`.
struct TransformerCallOptions {
  Tensor src_mask{};
  Tensor tgt_mask{};
  Tensor memory_mask{};
  Tensor src_key_padding_mask{};
  Tensor tgt_key_padding_mask{};
  Tensor memory_key_padding_mask{};
  bool src_is_causal = false;
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
};

/// An encoder and a decoder, each with a last `LayerNorm`. Every matrix is drawn anew by `xavier_uniform_`.
class Transformer : public Module {
 public:
  Transformer() : Transformer(TransformerOptions{}) {}
  explicit Transformer(const TransformerOptions& options);
  Tensor forward(const Tensor& src, const Tensor& tgt, const TransformerCallOptions& call = {});
  Tensor operator()(const Tensor& src, const Tensor& tgt, const TransformerCallOptions& call = {});
  /// The causal mask: minus infinity above the diagonal, and 0 elsewhere.
  static Tensor generate_square_subsequent_mask(std::int64_t size, const TensorOptions& options = {});

  TransformerEncoder encoder;
  TransformerDecoder decoder;
};

}  // namespace xgrad::nn
