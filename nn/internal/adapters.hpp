#pragma once

#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/linear.hpp>
#include <xgrad/nn/lora.hpp>

// What the two halves of LoRA share: lora.cpp changes models, and lora_state.cpp speaks peft's formats.

namespace xgrad::detail {

struct AdapterAccess {
  static std::unique_ptr<Adapter>& of(nn::Linear& layer) { return layer.adapter_; }
};

struct NamedLinear {
  std::string name;
  nn::Linear* layer;
  /// Null if it has none.
  Adapter* adapter;
};

/// The `Linear` layers of a model, without those within adapters.
std::vector<NamedLinear> linear_layers(nn::Module& model);
/// Those that have an adapter. It is an error if there are none.
std::vector<NamedLinear> adapted_layers(const char* op, nn::Module& model);

/// Whether `end` is the dotted name, or its last parts.
bool has_end(const std::string& name, const std::string& end);
/// What `lora_alpha` is divided by.
double alpha_divisor(std::int64_t r, bool is_rank_stabilised);
double scaling_of(const Adapter& adapter);

void check_lora_options(const char* op, const nn::LoraOptions& options);
/// Gives a layer a new adapter, or sets the scaling and dropout of the one that it has.
void attach_adapter(nn::Linear& layer, const nn::LoraOptions& options);
/// Leaves the adapters trainable, and no other parameter but those in `kept`, which will be saved with them.
void freeze_all_but_adapters(nn::Module& model, std::vector<Tensor> kept);

}  // namespace xgrad::detail
