#pragma once

#include <xgrad/nn/lora.hpp>

// LoRA adapters as a folder, which peft reads and writes too.

namespace xgrad::train {

/// What `save_lora` adds to the config, unless empty. peft's `AutoPeftModel` classes need both.
struct SaveLoraOptions {
  /// Such as "CAUSAL_LM" or "SEQ_CLS".
  std::string task_type{};
  std::string base_model_name_or_path{};
};

/// Writes adapter_config.json and adapter_model.safetensors, and makes the folder if need be.
void save_lora(const std::string& folder, nn::Module& model, const SaveLoraOptions& options = {});
/// Gives a model the adapters in such a folder, as `nn::load_lora_state_dict` does. They may be in adapter_model.bin.
void load_lora(const std::string& folder, nn::Module& model);

}  // namespace xgrad::train
