#include <filesystem>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/serialization.hpp>
#include <xgrad/train/lora.hpp>

namespace xgrad::train {

namespace fs = std::filesystem;

void save_lora(const std::string& folder, nn::Module& model, const SaveLoraOptions& options) {
  const State weights = nn::lora_state_dict(model);
  State config = nn::lora_config(model);
  if (!options.task_type.empty()) config["task_type"] = options.task_type;
  if (!options.base_model_name_or_path.empty()) config["base_model_name_or_path"] = options.base_model_name_or_path;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) detail::fail("save_lora: {}: cannot make the folder: {}", folder, error.message());
  const std::string config_path = fs::path(folder) / "adapter_config.json";
  detail::in_context("save_lora: " + config_path, [&] { detail::require_writable(config_path); });
  io::save(fs::path(folder) / "adapter_model.safetensors", weights);
  io::save(config_path, config);
}

void load_lora(const std::string& folder, nn::Module& model) {
  const State config = io::load(fs::path(folder) / "adapter_config.json");
  const fs::path current = fs::path(folder) / "adapter_model.safetensors";
  const fs::path older = fs::path(folder) / "adapter_model.bin";
  std::error_code ignored;
  const State weights = io::load(!fs::exists(current, ignored) && fs::exists(older, ignored) ? older : current);
  detail::in_context(folder, [&] { nn::load_lora_state_dict(model, weights, config); });
}

}  // namespace xgrad::train
