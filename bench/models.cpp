// xgrad's side of table_models.py. models.py and models_jax.py are the same in PyTorch and JAX.

#include "models/held_out.hpp"
#include "models/probabilistic.hpp"
#include "models/science.hpp"
#include "models/sequence.hpp"
#include "models/vision.hpp"
#include "xgrad_side.hpp"

namespace bench {
namespace {

class Training final : public Workload {
 public:
  explicit Training(std::unique_ptr<Model> model) : model_(std::move(model)) {}

  void step() override {
    optimizer_.zero_grad();
    loss_ = model_->loss();
    loss_.backward();
    optimizer_.step();
  }
  double loss() override { return loss_.item<double>(); }

 private:
  std::unique_ptr<Model> model_;
  xg::optim::AdamW optimizer_{model_->parameters()};
  Tensor loss_;
};

std::unique_ptr<Model> make_model(const std::string& name) {
  if (name == "resnet") return std::make_unique<ResNet>();
  if (name == "mobilenet") return std::make_unique<MobileNet>();
  if (name == "llama") return std::make_unique<Llama>();
  if (name == "encoder") return std::make_unique<Encoder>();
  if (name == "gru") return std::make_unique<Gru>();
  if (name == "vae") return std::make_unique<Vae>();
  if (name == "ppo") return std::make_unique<Ppo>();
  if (name == "pinn") return std::make_unique<Pinn>();
  if (name == "gnn") return std::make_unique<Gnn>();
  if (name == "simulator") return std::make_unique<Simulator>();
  if (name == "pairs") return std::make_unique<Pairs>();
  if (name == "wavenet") return std::make_unique<WaveNet>();
  if (name == "mixer") return std::make_unique<Mixer>();
  if (name == "flow") return std::make_unique<Flow>();
  throw std::invalid_argument("unknown model: " + name);
}

std::unique_ptr<Workload> load(const std::string& name, const Sizes& /*sizes*/) {
  xg::manual_seed(0);
  return std::make_unique<Training>(make_model(name));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(bench::load), argc, argv); }
