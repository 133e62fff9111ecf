#pragma once

// Llama (1 to 3) and Qwen2, after transformers' modeling_llama.py. The members' names give the keys of its weights.

#include <cmath>
#include <numbers>
#include <xgrad/xgrad.hpp>

namespace llama {

namespace xg = xgrad;
namespace nn = xg::nn;
using xg::Tensor;

/// A setting of config.json, which may be absent or null.
inline xg::State setting(const xg::State& config, const char* key, const xg::State& otherwise) {
  return config.contains(key) && !config[key].is_none() ? config[key] : otherwise;
}

/// How fast each pair of a head's features turns with the position.
inline Tensor rotary_frequencies(const xg::State& config, std::int64_t head_dim) {
  const xg::State rope = setting(config, "rope_parameters", setting(config, "rope_scaling", xg::State::dict()));
  const double theta = setting(rope, "rope_theta", setting(config, "rope_theta", 10000)).real();
  const std::string type = setting(rope, "rope_type", setting(rope, "type", "default")).string();
  Tensor plain = 1 / xg::pow(theta, xg::arange(0, head_dim, 2, {.dtype = xg::float32}) / head_dim);
  if (type == "default") return plain;
  if (type == "linear") return plain / rope["factor"].real();
  if (type != "llama3") throw xg::Error("this example has no rope_type '" + type + "'");
  // Slow pairs are slowed further, fast ones stay, and those between are blended.
  const Tensor turns = plain * rope["original_max_position_embeddings"].real() / (2 * std::numbers::pi);
  const double low = rope["low_freq_factor"].real();
  const Tensor blend = ((turns - low) / (rope["high_freq_factor"].real() - low)).clamp(0, 1);
  return (plain / rope["factor"].real()).lerp(plain, blend);
}

struct Config {
  explicit Config(const xg::State& json)
      : vocab_size(json["vocab_size"].integer()),
        hidden_size(json["hidden_size"].integer()),
        intermediate_size(json["intermediate_size"].integer()),
        layers(json["num_hidden_layers"].integer()),
        heads(json["num_attention_heads"].integer()),
        key_value_heads(setting(json, "num_key_value_heads", heads).integer()),
        head_dim(setting(json, "head_dim", hidden_size / std::max<std::int64_t>(heads, 1)).integer()),
        eps(setting(json, "rms_norm_eps", 1e-6).real()),
        output_bias(setting(json, "attention_bias", false).boolean()),
        input_bias(output_bias || json["model_type"].string() == "qwen2"),
        mlp_bias(setting(json, "mlp_bias", false).boolean()),
        tied(setting(json, "tie_word_embeddings", false).boolean()),
        frequencies(rotary_frequencies(json, head_dim)) {
    const std::string& type = json["model_type"].string();
    if (type != "llama" && type != "qwen2") throw xg::Error("the model_type is '" + type + "', not llama or qwen2");
    if (setting(json, "hidden_act", "silu").string() != "silu" ||
        setting(json, "use_sliding_window", false).boolean()) {
      throw xg::Error("this example has no sliding window, and no hidden_act but silu");
    }
  }

  std::int64_t vocab_size, hidden_size, intermediate_size, layers, heads, key_value_heads, head_dim;
  double eps;
  bool output_bias, input_bias, mlp_bias, tied;
  /// Not a buffer, so that it stays float32 when the model is converted.
  Tensor frequencies;
};

/// One layer's keys and values so far, each [batch, heads, room, head_dim].
struct LayerCache {
  Tensor keys, values;
};

struct Cache {
  std::vector<LayerCache> layers;
  std::int64_t length = 0;
};

/// Where the tokens of one call stand.
struct Positions {
  Tensor cos, sin;
  std::int64_t first;

  Tensor rotate(const Tensor& x) const {
    const std::vector<Tensor> halves = x.chunk(2, -1);
    return x * cos + xg::cat({-halves[1], halves[0]}, -1) * sin;
  }

  /// Writes `x` into a cache, which doubles when it is full, and returns all that the cache holds.
  Tensor remember(Tensor& cache, const Tensor& x) const {
    const std::int64_t end = first + x.size(2);
    if (!cache.defined() || cache.size(2) < end) {
      const Tensor larger = xg::empty({x.size(0), x.size(1), 2 * end, x.size(3)}, {.dtype = x.dtype()});
      if (first > 0) larger.narrow(2, 0, first) = cache.narrow(2, 0, first);
      cache = larger;
    }
    cache.narrow(2, first, x.size(2)) = x;
    return cache.narrow(2, 0, end);
  }
};

struct Attention : nn::Module {
  explicit Attention(const Config& c)
      : head_dim(c.head_dim),
        q_proj(register_module("q_proj", nn::Linear(c.hidden_size, c.heads * head_dim, {.bias = c.input_bias}))),
        k_proj(
            register_module("k_proj", nn::Linear(c.hidden_size, c.key_value_heads * head_dim, {.bias = c.input_bias}))),
        v_proj(
            register_module("v_proj", nn::Linear(c.hidden_size, c.key_value_heads * head_dim, {.bias = c.input_bias}))),
        o_proj(register_module("o_proj", nn::Linear(c.heads * head_dim, c.hidden_size, {.bias = c.output_bias}))) {}

  Tensor forward(const Tensor& x, const Positions& at, LayerCache* cache) {
    const auto heads = [this](const Tensor& y) { return y.unflatten(-1, {-1, head_dim}).transpose(1, 2); };
    const Tensor q = at.rotate(heads(q_proj(x)));
    Tensor k = at.rotate(heads(k_proj(x)));
    Tensor v = heads(v_proj(x));
    if (cache != nullptr) {
      k = at.remember(cache->keys, k);
      v = at.remember(cache->values, v);
    }
    nn::AttentionOptions options{.is_causal = at.first == 0, .enable_gqa = true};
    if (at.first > 0 && q.size(2) > 1) {
      options.attn_mask = xg::ones({q.size(2), k.size(2)}, {.dtype = xg::boolean}).tril(at.first);
    }
    return o_proj(nn::scaled_dot_product_attention(q, k, v, options).transpose(1, 2).flatten(2));
  }
  Tensor operator()(const Tensor& x, const Positions& at, LayerCache* cache) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, at, cache); });
  }

  std::int64_t head_dim;
  nn::Linear &q_proj, &k_proj, &v_proj, &o_proj;
};

struct Mlp : nn::Layer {
  explicit Mlp(const Config& c)
      : gate_proj(register_module("gate_proj", nn::Linear(c.hidden_size, c.intermediate_size, {.bias = c.mlp_bias}))),
        up_proj(register_module("up_proj", nn::Linear(c.hidden_size, c.intermediate_size, {.bias = c.mlp_bias}))),
        down_proj(register_module("down_proj", nn::Linear(c.intermediate_size, c.hidden_size, {.bias = c.mlp_bias}))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor gate = nn::silu(gate_proj(x));
    return down_proj(gate * up_proj(x));
  }

  nn::Linear &gate_proj, &up_proj, &down_proj;
};

struct DecoderLayer : nn::Module {
  explicit DecoderLayer(const Config& c)
      : self_attn(register_module("self_attn", Attention(c))),
        mlp(register_module("mlp", Mlp(c))),
        input_layernorm(register_module("input_layernorm", nn::RMSNorm({c.hidden_size}, {.eps = c.eps}))),
        post_attention_layernorm(
            register_module("post_attention_layernorm", nn::RMSNorm({c.hidden_size}, {.eps = c.eps}))) {}

  Tensor operator()(const Tensor& x, const Positions& at, LayerCache* cache) {
    return with_hooks(x, [&](const Tensor& input) {
      const Tensor h = input + self_attn(input_layernorm(input), at, cache);
      return h + mlp(post_attention_layernorm(h));
    });
  }

  Attention& self_attn;
  Mlp& mlp;
  nn::RMSNorm &input_layernorm, &post_attention_layernorm;
};

/// From token ids, [batch, length], to their features.
struct Decoder : nn::Module {
  explicit Decoder(const Config& c)
      : embed_tokens(register_module("embed_tokens", nn::Embedding(c.vocab_size, c.hidden_size))),
        layers(register_module("layers", nn::ModuleList<DecoderLayer>())),
        norm(register_module("norm", nn::RMSNorm({c.hidden_size}, {.eps = c.eps}))),
        frequencies(xg::cat({c.frequencies, c.frequencies})) {
    for (std::int64_t i = 0; i < c.layers; ++i) layers.push_back(DecoderLayer(c));
  }

  /// With a cache, the tokens follow those that it holds, and join them.
  Tensor forward(const Tensor& ids, Cache* cache) {
    Tensor x = embed_tokens(ids);
    const std::int64_t first = cache != nullptr ? cache->length : 0;
    const Tensor angles = xg::arange(first, first + ids.size(1), {.dtype = xg::float32}).outer(frequencies);
    const Positions at{angles.cos().to(x.dtype()), angles.sin().to(x.dtype()), first};
    if (cache != nullptr) cache->layers.resize(layers.size());
    for (std::int64_t i = 0; i < layers.size(); ++i)
      x = layers[i](x, at, cache != nullptr ? &cache->layers[i] : nullptr);
    if (cache != nullptr) cache->length += ids.size(1);
    return norm(x);
  }
  Tensor operator()(const Tensor& ids, Cache* cache = nullptr) {
    return with_hooks(ids, [&](const Tensor& input) { return forward(input, cache); });
  }

  nn::Embedding& embed_tokens;
  nn::ModuleList<DecoderLayer>& layers;
  nn::RMSNorm& norm;
  Tensor frequencies;
};

/// From token ids to the logits of the tokens that follow them.
struct CausalLm : nn::Layer {
  explicit CausalLm(const Config& c)
      : model(register_module("model", Decoder(c))),
        lm_head(register_module("lm_head", nn::Linear(c.hidden_size, c.vocab_size, {.bias = false}))) {
    if (c.tied) tie_parameter("lm_head.weight", "model.embed_tokens.weight");
  }

  Tensor forward(const Tensor& ids) override { return lm_head(model(ids)); }

  /// The mean cross-entropy of each token, given those before it.
  Tensor loss(const Tensor& ids) {
    const std::int64_t length = ids.size(1) - 1;
    const Tensor logits = (*this)(ids.narrow(1, 0, length)).to(xg::float32);
    return nn::cross_entropy(logits.flatten(0, 1), ids.narrow(1, 1, length).flatten());
  }

  /// The logits, [batch, vocabulary], of the token after `ids`.
  Tensor next_logits(const Tensor& ids, Cache& cache) {
    const xg::NoGradGuard no_grad;
    return lm_head(model(ids, &cache).select(1, -1));
  }

  Decoder& model;
  nn::Linear& lm_head;
};

/// Loads a folder that transformers wrote. The model gets the dtype of its weights, unless another is named.
inline CausalLm from_pretrained(const std::string& folder, std::optional<xg::DType> dtype = {}) {
  auto model = nn::skip_init<CausalLm>(Config(xg::io::load(folder + "/config.json")));
  xg::State weights = xg::io::load(folder);
  // Early releases of transformers saved the frequencies too.
  for (std::int64_t i = 0; i < model.model.layers.size(); ++i) {
    weights.erase("model.layers." + std::to_string(i) + ".self_attn.rotary_emb.inv_freq");
  }
  model.to(dtype.value_or(weights["model.layers.0.mlp.up_proj.weight"].tensor().dtype()));
  model.load_state_dict(std::move(weights));  // moved, so that the model can take their memory
  model.eval();
  return model;
}

}  // namespace llama
