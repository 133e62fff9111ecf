#include <algorithm>
#include <cfloat>
#include <xgrad/optim/adafactor.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::optim {
namespace {

struct AdafactorDescription {
  static constexpr const char* name = "Adafactor";
  using Options = AdafactorOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"beta2_decay", o.beta2_decay, {.high = 0}},
            {"eps", o.eps, non_negative},
            {"d", o.d, {.low = 1}},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static Conflict conflict(const Options& o) {
    return o.eps[1] ? Conflict() : Conflict("the second of eps must be set", {"eps"});
  }
};

/// Turns the estimate of `g²` into the direction, in place, and sums its squares.
struct Normalize {
  static constexpr bool sums = true;
  double floor;
  template <class P>
  P update(P& estimate, const P& g) const {
    estimate = select(g == 0, g, g / sqrt(max(floor, estimate)));
    return estimate * estimate;
  }
};

/// A parameter's second moments after this step. The estimate of `g²` is `factor`, times `columns` if there are any.
struct SecondMoments {
  Tensor rows, columns, factor;
};

/// The moving average that `fresh` leads to, computed in the memory of `fresh`.
Tensor averaged(const Tensor& old, const Tensor& fresh, double weight) {
  Tensor result = fresh.contiguous();
  detail::mix(result, weight, old, 1 - weight);
  return result;
}

double first_eps(const AdafactorOptions& o, DType dtype) {
  return o.eps[0].value_or(dtype == float64 ? DBL_EPSILON : FLT_EPSILON);
}

}  // namespace

Adafactor::Adafactor(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<AdafactorDescription>(options), Backup::none) {}

StateLayout Adafactor::layout(const ParamGroup& /*group*/, const Tensor& param) const {
  if (param.dim() < 2) return {{"variance"}};
  return {{.name = "row_var", .reduced_dim = -1}, {.name = "col_var", .reduced_dim = -2}};
}

void Adafactor::update(const std::vector<Update>& updates) {
  std::vector<SecondMoments> moments(updates.size());
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto& [group, p, g, state, step] = updates[i];
    if (p.numel() == 0) continue;
    const auto& o = group.as<Options>();
    const double weight = std::pow(static_cast<double>(step), o.beta2_decay);
    const Tensor squares = g * g;
    auto& [rows, columns, factor] = moments[i];
    if (p.dim() < 2) {
      rows = factor = averaged(state[0], squares, weight);
    } else {
      rows = averaged(state[0], squares.mean(-1, /*keepdim=*/true), weight);
      columns = averaged(state[1], squares.mean(-2, /*keepdim=*/true), weight);
      factor = rows / rows.mean(-2, /*keepdim=*/true).clamp(first_eps(o, p.dtype()));
    }
  }
  const std::vector<Tensor> directions = scratch_for(updates);

  // Nothing can fail from here on.
  using detail::array;
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto& [group, p, g, state, step] = updates[i];
    if (p.numel() == 0) continue;
    const auto& o = group.as<Options>();
    const auto& [rows, columns, factor] = moments[i];
    detail::copy(array(state[0]), array(rows));
    detail::copy(array(directions[i]), array(factor));
    if (columns.defined()) {
      detail::copy(array(state[1]), array(columns));
      directions[i].mul_(columns);
    }
    const double eps = first_eps(o, p.dtype());
    const double squares = detail::apply_rule(Normalize{eps * eps}, array(directions[i]), array(g));
    const double root_size = std::sqrt(static_cast<double>(p.numel()));
    const double excess = std::max(1.0, std::sqrt(squares) / (root_size * o.d));
    const double size = std::max(o.eps[1].value_or(0), detail::norm_of(p) / root_size);
    const double rate = std::min(o.lr, 1 / std::sqrt(static_cast<double>(step)));
    detail::mix(p, 1 - o.lr * o.weight_decay, directions[i], -size * rate / excess);
  }
}

}  // namespace xgrad::optim
