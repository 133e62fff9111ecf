// The examples' models against transformers, peft and torchvision, whose results reference/ports.py records.

#include "../../examples/llama.hpp"
#include "../../examples/resnet.hpp"
#include "support/files.hpp"

namespace {

namespace nn = xg::nn;
using test::distance;
using xg::Tensor;

const std::string reference = XGRAD_TEST_DIR "/train/reference/";

Tensor recorded(const std::string& name) { return xg::io::load(reference + "ports.safetensors")[name].tensor(); }

}  // namespace

TEST_CASE("Llama and Qwen2 load, train with LoRA and generate as in transformers and peft") {
  for (const std::string kind : {"qwen2", "llama"}) {
    INFO(kind);
    llama::CausalLm model = llama::from_pretrained(reference + kind);
    const Tensor tokens = recorded(kind + ".tokens");
    const Tensor prompt = tokens.narrow(0, 0, 8).unsqueeze(0);
    xg::manual_seed(0);
    nn::add_lora(model, {.r = 8, .lora_alpha = 16, .target_modules = {"q_proj", "v_proj"}});
    CHECK(distance(model(prompt), recorded(kind + ".logits")) < 1e-5);

    xg::optim::AdamW opt(model.parameters(), {.lr = 1e-3});
    std::vector<double> losses;
    for (int step = 0; step < 20; ++step) {
      opt.zero_grad();
      const Tensor loss = model.loss(tokens.view({5, 16}).index_select(0, (xg::arange(2) + 2 * step).remainder(5)));
      loss.backward();
      opt.step();
      losses.push_back(loss.item<double>());
    }
    CHECK(distance(recorded(kind + ".losses"), losses) < 1e-5);

    const test::Folder folder;
    xg::train::save_lora(folder / "new/adapter", model);
    llama::CausalLm merged = llama::from_pretrained(reference + kind);
    xg::train::load_lora(folder / "new/adapter", merged);
    CHECK(merged(prompt).equal(model(prompt)));
    nn::merge_lora(merged);
    llama::Cache cache;
    merged.next_logits(prompt.narrow(1, 0, 3), cache);
    std::vector<Tensor> generated{merged.next_logits(prompt.narrow(1, 3, 5), cache).argmax(-1, true)};
    while (generated.size() < 20) generated.push_back(merged.next_logits(generated.back(), cache).argmax(-1, true));
    CHECK(xg::cat(generated).flatten().equal(recorded(kind + ".generated")));
  }
}

TEST_CASE("an adapter that peft wrote loads, and is saved under the same keys") {
  llama::CausalLm model = llama::from_pretrained(reference + "llama");
  CHECK_ERROR("adapter_config.json: cannot open it", xg::train::load_lora(reference + "llama", model));
  xg::train::load_lora(reference + "adapter", model);
  CHECK(distance(model(recorded("llama.tokens").narrow(0, 0, 8).unsqueeze(0)), recorded("adapter.logits")) < 1e-5);
  const xg::State ours = nn::lora_state_dict(model);
  const xg::State theirs = xg::io::load(reference + "adapter/adapter_model.safetensors");
  for (const auto& [key, value] : theirs.items()) CHECK(test::same_state(ours[key], value));
}

TEST_CASE("ResNet-18 gives torchvision's outputs, and a frozen one keeps its statistics") {
  auto model = nn::skip_init<resnet::ResNet18>();
  xg::manual_seed(0);
  xg::State weights = xg::State::dict();
  const xg::State empty = model.state_dict();
  for (const auto& [name, value] : empty.items()) {
    const Tensor weight = xg::zeros_like(value.tensor());
    if (weight.dim() > 1) nn::init::kaiming_uniform_(weight, {.a = std::sqrt(5.0)});
    if (weight.dim() == 1) weight.uniform_(0.25, 0.75);
    weights[name] = weight;
  }
  model.load_state_dict(std::move(weights));
  model.requires_grad_(false);
  model.train();
  CHECK(distance(model(xg::randn({1, 3, 64, 64})), recorded("resnet18.logits")) < 1e-5);
}
