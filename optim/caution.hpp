#pragma once

namespace xgrad::optim::detail {

/// The base of a rule that has the option `caution` (Liang et al., 2024). Its `update` steps by `masked(m, g)` in the
/// place of its momentum `m`, and returns `m * g`. A first pass, which writes nothing, counts where that is positive.
struct Cautious {
  explicit Cautious(bool caution) : caution_scale(caution ? 1 : 0) {}

  /// Zero where the momentum opposes the gradient, and larger elsewhere to make up for it.
  template <class P>
  P masked(const P& m, const P& g) const {
    return caution_scale == 0 ? m : m * select(m * g > 0, caution_scale, 0);
  }
  /// Takes in the result of the first pass over a tensor.
  void set_agreement(double agreeing, double numel) {
    caution_scale = agreeing > 1e-3 * numel ? numel / agreeing : 1e3;
  }

  /// 1 over the share of the elements that are kept, or 0 if the option is off.
  double caution_scale;
};

}  // namespace xgrad::optim::detail
