// xgrad's side of table_models.py and table_compiled.py. models.py and models_jax.py are the same in PyTorch and JAX.
// `load NAME 1` compiles the forward and backward passes, and a second number is the ode's count of steps.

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
  Training(std::unique_ptr<Model> model, bool compiles) : model_(std::move(model)) {
    passes_ = [this] {
      Tensor loss = model_->loss();
      loss.backward();
      return loss;
    };
    if (compiles) passes_ = xg::compile(passes_);
  }

  void step() override {
    optimizer_.zero_grad();
    loss_ = passes_();
    optimizer_.step();
  }
  double loss() override { return loss_.item<double>(); }

 private:
  std::unique_ptr<Model> model_;
  xg::optim::AdamW optimizer_{model_->parameters()};
  std::function<Tensor()> passes_;
  Tensor loss_;
};

std::unique_ptr<Model> make_model(const std::string& name, const Sizes& sizes) {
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
  if (name == "ode") return std::make_unique<Ode>(sizes.size() > 1 ? sizes[1] : 1000);
  if (name == "wavenet") return std::make_unique<WaveNet>();
  if (name == "mixer") return std::make_unique<Mixer>();
  if (name == "flow") return std::make_unique<Flow>();
  if (name == "unet") return std::make_unique<UNet>();
  throw std::invalid_argument("unknown model: " + name);
}

std::unique_ptr<Workload> load(const std::string& name, const Sizes& sizes) {
  xg::manual_seed(0);
  return std::make_unique<Training>(make_model(name, sizes), !sizes.empty() && sizes[0] == 1);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(bench::load), argc, argv); }
