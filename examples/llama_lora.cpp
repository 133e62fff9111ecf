// Fine-tunes a Llama or Qwen2 folder with LoRA, saves the adapter for peft, and continues a prompt:
//
//   llama_lora Qwen2.5-0.5B tokens.npy --output adapter --prompt prompt.npy
//
// The token ids come from the model's own tokenizer: numpy.save("tokens.npy", tokenizer(text).input_ids)

#include <cstdio>
#include <iostream>

#include "llama.hpp"
#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;

namespace {

/// From a file of one array, or a JSON list.
xg::Tensor read_tokens(const std::string& path) {
  const xg::State file = xg::io::load(path);
  if (file.is_tensor()) return file.tensor().flatten().to(xg::int64);
  if (!file.is_sequence()) throw xg::Error(path + " must hold one array or list of token ids");
  std::vector<std::int64_t> ids;
  for (const xg::State& id : file.elements()) ids.push_back(id.integer());
  return xg::from_vector(ids);
}

/// Prints the tokens that follow a prompt. Each costs one position's work, as the cache keeps the others'.
void generate(llama::CausalLm& model, xg::Tensor ids, std::int64_t count, double temperature) {
  llama::Cache cache;
  std::cout << "generated:";
  for (std::int64_t i = 0; i < count; ++i) {
    const xg::Tensor logits = model.next_logits(ids, cache).to(xg::float32);
    ids = temperature > 0 ? xg::multinomial((logits / temperature).softmax(-1), 1) : logits.argmax(-1, true);
    std::cout << ' ' << ids.item<std::int64_t>() << std::flush;
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder, tokens_path, prompt_path, adapter, output = "adapter", logits_path;
  std::int64_t steps = 20, batch_size = 2, context = 128, new_tokens = 20, seed = 0;
  double lr = 2e-4, temperature = 0;
  bool in_float32 = false;
  nn::LoraOptions lora{.r = 8, .lora_alpha = 16, .target_modules = {"q_proj", "v_proj"}};
  example::Flags flags("Fine-tunes a Llama or Qwen2 model with LoRA, and generates tokens.");
  flags.require("FOLDER", &folder, "The model: config.json and its weights");
  flags.require("TOKENS", &tokens_path, "Token ids to train on, as .npy, .pt or a JSON list");
  flags.add("--adapter", &adapter, "An adapter's folder to start from");
  flags.add("--output", &output, "The folder for the trained adapter");
  flags.add("--steps", &steps, "Steps to take");
  flags.add("--batch-size", &batch_size, "Sequences in a step");
  flags.add("--context", &context, "Tokens in a sequence");
  flags.add("--lr", &lr, "The learning rate");
  flags.add("--rank", &lora.r, "The adapters' rank");
  flags.add("--alpha", &lora.lora_alpha, "Their scale, times the rank");
  flags.add("--targets", &lora.target_modules, "The layers to adapt [q_proj v_proj]");
  flags.add("--float32", &in_float32, "Compute in float32, whatever the weights' dtype");
  flags.add("--prompt", &prompt_path, "A file of token ids to continue [the first 8 of TOKENS]");
  flags.add("--logits", &logits_path, "A file for the prompt's logits before training, to compare with Python's");
  flags.add("--new-tokens", &new_tokens, "Tokens to generate");
  flags.add("--temperature", &temperature, "0 takes the likeliest token");
  flags.add("--seed", &seed, "The seed of the adapters and of the sampling");
  flags.parse(argc, argv);

  const xg::Tensor tokens = read_tokens(tokens_path);
  if (context < 2 || batch_size < 1 || tokens.numel() < context) {
    throw xg::Error("--context must be from 2 to the number of tokens, " + std::to_string(tokens.numel()) +
                    ", and --batch-size at least 1");
  }
  const xg::Tensor sequences = tokens.unfold(0, context, context);
  const xg::Tensor prompt = prompt_path.empty() ? xg::Tensor(tokens[{{0, 8}}]) : read_tokens(prompt_path);

  llama::CausalLm model = llama::from_pretrained(folder, in_float32 ? std::optional(xg::float32) : std::nullopt);
  xg::manual_seed(seed);
  adapter.empty() ? nn::add_lora(model, lora) : xg::train::load_lora(adapter, model);
  std::cout << "training " << model.num_parameters(true) << " of " << model.num_parameters() << " parameters\n";
  if (!logits_path.empty()) xg::io::save(logits_path, model(prompt.unsqueeze(0)).detach().to(xg::float32));

  model.train();
  xg::optim::AdamW opt(model.parameters(), {.lr = lr});
  for (std::int64_t step = 0; step < steps; ++step) {
    const xg::Tensor rows = (xg::arange(batch_size) + step * batch_size).remainder(sequences.size(0));
    opt.zero_grad();
    const xg::Tensor loss = model.loss(sequences.index_select(0, rows));
    loss.backward();
    opt.step();
    std::printf("step %lld: loss %.7f\n", static_cast<long long>(step) + 1, loss.item<double>());
  }
  if (steps > 0) xg::train::save_lora(output, model);

  model.eval();
  nn::merge_lora(model);
  generate(model, prompt.unsqueeze(0), new_tokens, temperature);
} catch (const std::exception& error) {
  return example::report(error);
}
