// xgrad's side of table_lora.py. The model is the example's, in the folder that XGRAD_BENCH_FOLDER names.

#include <cstdlib>

#include "../examples/llama.hpp"
#include "xgrad_side.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;

namespace {

std::string folder() {
  const char* name = std::getenv("XGRAD_BENCH_FOLDER");
  return name != nullptr ? name : ".";
}

xg::Tensor random_ids(const llama::CausalLm& model, std::int64_t batch, std::int64_t length) {
  xg::manual_seed(0);
  return xg::randint(model.lm_head.out_features, {batch, length});
}

/// Writes the folder's weights, in two shards, for its config.json.
class Write final : public bench::Workload {
 public:
  void step() override {
    xg::manual_seed(0);
    auto model = nn::skip_init<llama::CausalLm>(llama::Config(xg::io::load(folder() + "/config.json")));
    model.to(xg::bfloat16);
    std::array shards{xg::State::dict(), xg::State::dict()};
    xg::State files = xg::State::dict();
    for (const auto& [name, weight] : model.named_parameters()) {
      const std::size_t shard = files.size() % 2;
      shards.at(shard)[name] = (name.ends_with("norm.weight") ? weight : nn::init::normal_(weight, 0, 0.02)).detach();
      files[name] = std::to_string(shard) + ".safetensors";
    }
    for (const int shard : {0, 1})
      xg::io::save(folder() + "/" + std::to_string(shard) + ".safetensors", shards.at(shard));
    xg::io::save(folder() + "/model.safetensors.index.json", {{"weight_map", files}});
    parameters_ = model.num_parameters();
  }
  double loss() override { return static_cast<double>(parameters_); }

 private:
  std::int64_t parameters_ = 0;
};

class Load final : public bench::Workload {
 public:
  void step() override { model_.emplace(llama::from_pretrained(folder())); }
  double loss() override { return model_ ? model_->lm_head.weight[0][0].item<double>() : 0; }

 private:
  std::optional<llama::CausalLm> model_;
};

class Train final : public bench::Workload {
 public:
  Train(std::int64_t batch, std::int64_t length, bool all_layers) : ids_(random_ids(model_, batch, length + 1)) {
    nn::LoraOptions options{.r = 8, .lora_alpha = 16, .target_modules = {"q_proj", "v_proj"}};
    if (all_layers)
      options.target_modules = {"q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"};
    nn::add_lora(model_, options);
    optimizer_ = std::make_unique<xg::optim::AdamW>(model_.parameters(), xg::optim::AdamWOptions{.lr = 1e-5});
  }
  void step() override {
    optimizer_->zero_grad();
    loss_ = model_.loss(ids_);
    loss_.backward();
    optimizer_->step();
  }
  double loss() override { return loss_.item<double>(); }

 private:
  llama::CausalLm model_ = llama::from_pretrained(folder());
  xg::Tensor ids_, loss_;
  std::unique_ptr<xg::optim::AdamW> optimizer_;
};

/// Each step makes the token after the same context, which the cache holds.
class Generate final : public bench::Workload {
 public:
  explicit Generate(std::int64_t context) : ids_(random_ids(model_, 1, context + 1)) {
    model_.next_logits(ids_.narrow(1, 0, context), cache_);
  }
  void step() override {
    cache_.length = ids_.size(1) - 1;
    logits_ = model_.next_logits(ids_.narrow(1, cache_.length, 1), cache_);
    token_ = logits_.argmax(-1).item<std::int64_t>();
  }
  double loss() override { return logits_[0][token_].item<double>(); }

 private:
  llama::CausalLm model_ = llama::from_pretrained(folder());
  llama::Cache cache_;
  xg::Tensor ids_, logits_;
  std::int64_t token_ = 0;
};

std::unique_ptr<bench::Workload> load(const std::string& kind, const bench::Sizes& sizes) {
  if (kind == "write") return std::make_unique<Write>();
  if (kind == "folder") return std::make_unique<Load>();
  if (kind == "train") return std::make_unique<Train>(sizes.at(0), sizes.at(1), sizes.at(2) != 0);
  if (kind == "generate") return std::make_unique<Generate>(sizes.at(0));
  throw std::invalid_argument("unknown kind of workload: " + kind);
}

}  // namespace

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(load), argc, argv); }
