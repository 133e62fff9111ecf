#pragma once

#include <xgrad/optim/adamw.hpp>

namespace xgrad::optim {

/// The keyword arguments of `SparseAdam`.
struct SparseAdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct SparseAdamRule : AdamUpdate {
  static constexpr const char* name = "SparseAdam";
  using Options = SparseAdamOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative}, {"betas", o.betas, below_one}, {"eps", o.eps, positive}};
  }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_avg_sq"}}; }
  static UnusedRows unused_rows(const Options& /*o*/) { return UnusedRows::skipped; }

  SparseAdamRule(const Options& o, std::int64_t step)
      : AdamUpdate(AdamWOptions{.lr = o.lr, .betas = o.betas, .eps = o.eps}, step, Decay::none, /*use_max=*/false,
                   /*eps_hat=*/true) {}
};
template <>
const RuleTable& rule_table<SparseAdamRule>();
}  // namespace detail

/// Adam in the `eps_hat` form, on only the rows that a sparse `Embedding` has looked up: the other rows keep their
/// weights and their moments. Of a dense gradient it takes the rows that are not all zero.
using SparseAdam = Elementwise<detail::SparseAdamRule>;

}  // namespace xgrad::optim
