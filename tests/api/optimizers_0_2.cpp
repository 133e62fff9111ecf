// The optimizers, options and sparse gradients that came after release 0.1. See api.hpp.

#include "api.hpp"

using namespace optim;
using xg::Tensor;

namespace {

/// Checks that the options, with every field spelt out, are the defaults.
template <class T>
void pin(const typename T::Options& options) {
  const Tensor w = xg::ones({2, 2}, {.requires_grad = true});
  expect(T({w}).name().c_str(), T({w}, options).repr() == T({w}).repr());
}

}  // namespace

// clang-format off
#define COMMON .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}
#define CAUTIOUS COMMON, .caution = false, .stochastic_rounding = false

TEST_CASE("the matrix methods and the later rules") {
  pin<Adan>(AdanOptions{.lr = 1e-3, .betas = {0.98, 0.92, 0.99}, .eps = 1e-8, .weight_decay = 0, .no_prox = false,
      CAUTIOUS});
  pin<ADOPT>(ADOPTOptions{.lr = 1e-3, .betas = {0.9, 0.9999}, .eps = 1e-6, .clip_exp = 0.333, .weight_decay = 0,
      .decoupled = false, CAUTIOUS});
  pin<LARS>(LARSOptions{.lr = 1, .momentum = 0, .dampening = 0, .weight_decay = 0, .nesterov = false,
      .trust_coeff = 1e-3, .eps = 1e-8, .trust_clip = false, .always_adapt = false, CAUTIOUS});
  pin<MADGRAD>(MADGRADOptions{.lr = 1e-2, .momentum = 0.9, .weight_decay = 0, .eps = 1e-6, .decoupled_decay = false,
      COMMON, .stochastic_rounding = false});
  pin<MARS>(MARSOptions{.lr = 3e-3, .betas = {0.9, 0.99}, .eps = 1e-8, .weight_decay = 0, .gamma = 0.025,
      .mars_type = "adamw", .optimize_1d = false, .lr_1d_factor = 1, .betas_1d = {}, CAUTIOUS});
  pin<Muon>({CAUTIOUS, .normuon = false, .normuon_beta2 = 0.95});
  pin<Shampoo>(ShampooOptions{.lr = 1e-3, .betas = {0.9, 0.99}, .eps = 1e-8, .weight_decay = 0, .matrix_eps = 1e-6,
      .precondition_frequency = 10, .max_precond_dim = 256, .precondition_1d = false, CAUTIOUS});
  pin<SOAP>(SOAPOptions{.lr = 3e-3, .betas = {0.95, 0.95}, .shampoo_beta = {}, .eps = 1e-8, .weight_decay = 0.01,
      .precondition_frequency = 10, .max_precond_dim = 10000, .merge_dims = false, .precondition_1d = false,
      .normalize_grads = false, .correct_bias = true, CAUTIOUS});
  pin<SparseAdam>(SparseAdamOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, COMMON,
      .stochastic_rounding = false});
  pin<AdamW>({.lr = 1e-3, CAUTIOUS});
}
// clang-format on

TEST_CASE("sparse embeddings, a parameter's state, and the helpers of averaging") {
  nn::Embedding table(3, 2, {.dtype = {}, .sparse = true});
  nn::embedding(xg::tensor({1}), table.weight, {.padding_idx = {}, .sparse = table.sparse}).sum().backward();
  SparseAdam opt(table.parameters());
  opt.step();
  EXPECT(opt.state(table.weight)["exp_avg"].tensor().shape() == table.weight.shape());
  train::update_bn(std::vector{xg::tensor({0})}, table);
  train::update_bn([] {}, table);

  EXPECT(!AverageOptions{.decay = {}}.warmup && !train::PlotOptions{.height = 400}.logx);
  EXPECT(StateLayout().counts_first_step && !StateLayout().restarts_as_one);
  const train::Recipe recipe{
      .silent = true, .rho = {}, .precondition_frequency = {}, .caution = {}, .stochastic_rounding = {}, .normuon = {}};
  EXPECT(recipe.optimizer == "AdamW");
}
