#pragma once

#include <xgrad/nn/module.hpp>

// Low-rank adaptation (Hu et al., 2021). An adapted `Linear` computes `x Wᵀ + b + scaling * dropout(x) Aᵀ Bᵀ`, where
// only `A`, of [r, in], and `B`, of [out, r], are trained. Options, initial weights and keys are those of peft.
// `train::save_lora` and `train::load_lora` write and read peft's folder.

namespace xgrad::nn {

/// The keyword arguments of `add_lora`.
struct LoraOptions {
  std::int64_t r = 8;
  /// The scaling is `lora_alpha / r`.
  double lora_alpha = 8;
  /// A layer's dotted name, or its end: "q_proj" or "0.self_attn.q_proj". If there are none, every `Linear`.
  std::vector<std::string> target_modules{};
  double lora_dropout = 0;
  /// Makes the scaling `lora_alpha / sqrt(r)` (Kalajdzievski, 2023).
  bool use_rslora = false;
  /// Modules, named in the same way, that are trained in full and saved with the adapters, such as a new head.
  std::vector<std::string> modules_to_save{};
};

/// Gives `Linear` layers the children "lora_A" and "lora_B", and freezes the rest of the model. Its output stays the
/// same until it is trained. The adapters of 16-bit layers are float32.
void add_lora(Module& model, const LoraOptions& options = {});
/// Adds each adapter's product to its layer's weight, and removes the adapter. The weights stay frozen.
void merge_lora(Module& model);

/// What peft keeps in adapter_model.safetensors: the adapters, and each other module that has a parameter to train.
State lora_state_dict(Module& model);
/// What peft keeps in adapter_config.json.
State lora_config(Module& model);
/// The reverse of those two. It adds the adapters that the model lacks, and leaves only what `weights` holds trainable.
/// After an error nothing has changed.
void load_lora_state_dict(Module& model, const State& weights, const State& config);

}  // namespace xgrad::nn
