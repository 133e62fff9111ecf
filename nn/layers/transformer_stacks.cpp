#include <cmath>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/transformer_stacks.hpp>

namespace xgrad::detail {

template <class Base, class Block>
TransformerStack<Base, Block>::TransformerStack(const Block& layer, std::int64_t num_layers) {
  within("Transformer", "the number of layers", num_layers, 0, 4096);
  const nn::MultiheadAttention& attention = layer.self_attn;
  const nn::TransformerEncoderLayerOptions options{.dim_feedforward = layer.linear1.weight.size(0),
                                                   .dropout = layer.dropout.p,
                                                   .layer_norm_eps = layer.norm1.eps,
                                                   .batch_first = attention.options.batch_first,
                                                   .norm_first = layer.norm_first,
                                                   .bias = layer.linear1.bias.defined(),
                                                   .dtype = layer.linear1.weight.dtype()};
  const State weights = layer.state_dict();
  // A copy must draw nothing from the user's stream.
  const GeneratorGuard aside{Generator()};
  for (std::int64_t i = 0; i < num_layers; ++i) {
    Block& copy = layers.push_back(Block(attention.embed_dim, attention.num_heads, options));
    copy.activation = layer.activation;
    copy.load_state_dict(weights);
    copy.train(layer.is_training());
    for (const auto& [name, weight] : layer.named_parameters())
      copy.get_parameter(name).requires_grad_(weight.requires_grad());
  }
  ModuleTree::add_member(*this, "layers", layers);
}

template class TransformerStack<nn::Layer, nn::TransformerEncoderLayer>;
template class TransformerStack<nn::Module, nn::TransformerDecoderLayer>;

}  // namespace xgrad::detail

namespace xgrad::nn {
namespace {

template <class Stack, class Block>
Stack make_stack(const TransformerOptions& o, std::int64_t num_layers) {
  const Block layer(
      o.d_model, o.nhead,
      {o.dim_feedforward, o.dropout, o.activation, o.layer_norm_eps, o.batch_first, o.norm_first, o.bias, o.dtype});
  return Stack(layer, num_layers, LayerNorm(o.d_model, {.eps = o.layer_norm_eps, .bias = o.bias, .dtype = o.dtype}));
}

}  // namespace

Tensor TransformerEncoder::forward(const Tensor& x, const TransformerEncoderCallOptions& call) {
  return run(x, TransformerEncoderLayerCallOptions{call.mask, call.src_key_padding_mask, call.is_causal});
}

Tensor TransformerEncoder::operator()(const Tensor& x, const TransformerEncoderCallOptions& call) {
  return with_hooks(x, [&](const Tensor& input) { return forward(input, call); });
}

Tensor TransformerDecoder::forward(const Tensor& tgt, const Tensor& memory, const TransformerDecoderCallOptions& call) {
  return run(tgt, memory, call);
}

Tensor TransformerDecoder::operator()(const Tensor& tgt, const Tensor& memory,
                                      const TransformerDecoderCallOptions& call) {
  return with_hooks(tgt, [&](const Tensor& input) { return forward(input, memory, call); });
}

Tensor Transformer::operator()(const Tensor& src, const Tensor& tgt, const TransformerCallOptions& call) {
  return with_hooks(src, [&](const Tensor& input) { return forward(input, tgt, call); });
}

Transformer::Transformer(const TransformerOptions& options)
    : encoder(make_stack<TransformerEncoder, TransformerEncoderLayer>(options, options.num_encoder_layers)),
      decoder(make_stack<TransformerDecoder, TransformerDecoderLayer>(options, options.num_decoder_layers)) {
  detail::add_members(*this, {{"encoder", encoder}, {"decoder", decoder}});
  for (const Tensor& weight : parameters()) {
    if (weight.dim() > 1) init::xavier_uniform_(weight);
  }
}

Tensor Transformer::forward(const Tensor& src, const Tensor& tgt, const TransformerCallOptions& call) {
  const Tensor memory = encoder(src, {call.src_mask, call.src_key_padding_mask, call.src_is_causal});
  return decoder(tgt, memory,
                 {call.tgt_mask, call.memory_mask, call.tgt_key_padding_mask, call.memory_key_padding_mask,
                  call.tgt_is_causal, call.memory_is_causal});
}

Tensor Transformer::generate_square_subsequent_mask(std::int64_t size, const TensorOptions& options) {
  return full({size, size}, -INFINITY, options).triu(1);
}

}  // namespace xgrad::nn
