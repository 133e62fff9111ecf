#pragma once

#include <xgrad/nn/lora.hpp>

// LoRA adapters as a folder, which peft reads and writes too.

namespace xgrad::train {

/// Writes adapter_config.json and adapter_model.safetensors, and makes the folder if need be.
void save_lora(const std::string& folder, nn::Module& model);
/// Gives a model the adapters in such a folder, as `nn::load_lora_state_dict` does. They may be in adapter_model.bin.
void load_lora(const std::string& folder, nn::Module& model);

}  // namespace xgrad::train
