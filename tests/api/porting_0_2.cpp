// The names for porting and adapting a model that release 0.2 adds. See api.hpp.

#include "api.hpp"

namespace {

struct Shifted : nn::Module {
  nn::Linear& fc = register_module("fc", nn::Linear(2, 2));
  nn::Linear& twin = register_module("twin", nn::Linear(2, 2));
  xg::Tensor operator()(const xg::Tensor& x, double shift) {
    return with_hooks(x, [&](const xg::Tensor& input) { return fc(input) + shift; });
  }
  void train(bool mode = true) override {
    Module::train(mode);
    twin.eval();
  }
};

}  // namespace

TEST_CASE("a model is built empty, changed and hooked") {
  auto model = nn::skip_init<Shifted>();
  model.load_state_dict(Shifted().state_dict());
  EXPECT(&model.set_submodule("twin", nn::Linear(2, 2)) == &model.get_submodule<nn::Linear>("twin"));
  model.tie_parameter("twin.weight", "fc.weight");
  model.train();
  EXPECT(model.parameters().size() == 3 && !model.get_submodule("twin").is_training());

  const nn::RemovableHandle before = model.register_forward_pre_hook([](const xg::Tensor& x) { return x * 0; });
  model.register_forward_hook([](const xg::Tensor& /*input*/, const xg::Tensor& output) { return output - 1; });
  SAME(model(xg::ones({2}), 1), model.fc.bias);
  before.remove();
}

TEST_CASE("LoRA, and its files") {
  const nn::LoraOptions defaults;
  EXPECT(defaults.r == 8 && defaults.lora_alpha == 8 && defaults.lora_dropout == 0 && !defaults.use_rslora);
  Shifted model;
  nn::add_lora(model, {.r = 1,
                       .lora_alpha = 2,
                       .target_modules = {"fc"},
                       .lora_dropout = 0.1,
                       .use_rslora = true,
                       .modules_to_save = {"twin"}});
  const test::Folder folder;
  train::save_lora(folder.path(), model);
  train::save_lora(folder.path(), model,
                   train::SaveLoraOptions{.task_type = "SEQ_CLS", .base_model_name_or_path = "base"});
  EXPECT(io::load(folder / "adapter_config.json")["task_type"].string() == "SEQ_CLS");
  nn::merge_lora(model);
  train::load_lora(folder.path(), model);
  nn::load_lora_state_dict(model, nn::lora_state_dict(model), nn::lora_config(model));
  io::save(folder / "config", nn::lora_config(model), {.format = io::Format::json});
  EXPECT(io::load(folder / "config")["target_modules"][0].string() == "fc");
}
