#include <algorithm>
#include <xgrad/optim/adamw.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/muon.hpp>

namespace xgrad::optim {
namespace {

struct MuonDescription {
  static constexpr const char* name = "Muon";
  using Options = MuonOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"weight_decay", o.weight_decay, non_negative},
            {"momentum", o.momentum, zero_to_one},
            {"nesterov", o.nesterov},
            {"ns_coefficients", o.ns_coefficients},
            {"eps", o.eps, positive},
            {"ns_steps", o.ns_steps, {.low = 0, .high = 99}},
            {"adjust_lr_fn", o.adjust_lr_fn, {"original", "match_rms_adamw", "spectral_unclamped"}},
            {"use_muon", o.use_muon},
            {"adamw_betas", o.adamw_betas, below_one},
            {"adamw_eps", o.adamw_eps, non_negative},
            {"normuon", o.normuon},
            {"normuon_beta2", o.normuon_beta2, below_one}};
  }
};

bool takes_muon(const MuonOptions& o, const Tensor& param) { return o.use_muon && param.dim() >= 2; }

/// Pushes the singular values towards 1, by `x = (a + b*G + c*G*G) x` with `G = x xᵀ` on the shorter side.
Tensor orthogonalized(const Tensor& matrix, const MuonOptions& o) {
  const auto [a, b, c] = o.ns_coefficients;
  const bool tall = matrix.size(0) > matrix.size(1);
  Tensor x = matrix / std::max(detail::norm_of(matrix), o.eps);
  for (std::int64_t i = 0; i < o.ns_steps; ++i) {
    const Tensor gram = tall ? matmul(x.t(), x) : matmul(x, x.t());
    detail::mix(gram, b, matmul(gram, gram), c);
    detail::mix(x, a, tall ? matmul(x, gram) : matmul(gram, x), 1);
  }
  return x;
}

/// The direction of a step. It leaves the stored momentum as it is.
Tensor direction_of(const Tensor& g, const Tensor& old_momentum, const MuonOptions& o) {
  const Tensor momentum = old_momentum.clone();
  detail::mix(momentum, o.momentum, g, 1 - o.momentum);
  const Tensor matrix = (o.nesterov ? lerp(g, momentum, o.momentum) : momentum).reshape({g.size(0), -1});
  return orthogonalized(matrix.contiguous(), o).reshape(g.shape());
}

/// NorMuon: evens out the rows of a direction in place, and gives it the norm of an orthogonal matrix. It returns the
/// rows' new second moments.
Tensor normalize_rows(const Tensor& direction, const Tensor& old_moments, const MuonOptions& o) {
  const Tensor matrix = direction.view({direction.size(0), -1});
  Tensor moments = matrix.square().mean(1, /*keepdim=*/true);
  detail::mix(moments, 1 - o.normuon_beta2, old_moments, o.normuon_beta2);
  matrix /= moments.sqrt() + o.eps;
  const auto rank = static_cast<double>(std::min(matrix.size(0), matrix.size(1)));
  matrix *= std::sqrt(rank) / std::max(detail::norm_of(matrix), o.eps);
  return moments;
}

double rate_for_shape(const MuonOptions& o, const Tensor& param) {
  const auto rows = static_cast<double>(param.size(0));
  const double columns = static_cast<double>(param.numel()) / rows;
  if (o.adjust_lr_fn == "match_rms_adamw") return o.lr * 0.2 * std::sqrt(std::max(rows, columns));
  return o.lr * std::sqrt(o.adjust_lr_fn == "spectral_unclamped" ? rows / columns : std::max(1.0, rows / columns));
}

}  // namespace

Muon::Muon(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<MuonDescription>(options), Backup::none) {}

StateLayout Muon::layout(const ParamGroup& group, const Tensor& param) const {
  const bool muon = takes_muon(group.as<Options>(), param);
  // A group can change sides, so both keep their places. PyTorch's Muon counts no steps.
  StateLayout layout{{.name = "momentum_buffer", .needed = muon},
                     {.name = "exp_avg", .needed = !muon},
                     {.name = "exp_avg_sq", .needed = !muon}};
  if (muon && group.as<Options>().normuon)
    layout.add({.name = "row_exp_avg_sq", .needed = true, .shape = Shape{param.size(0), 1}});
  layout.counts_steps = !muon;
  return layout;
}

void Muon::update(const std::vector<Update>& updates) {
  std::vector<Tensor> directions(updates.size());
  std::vector<Tensor> row_moments(updates.size());
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto& [group, p, g, state, step] = updates[i];
    const auto& o = group.as<Options>();
    if (takes_muon(o, p) && p.numel() > 0) directions[i] = direction_of(g, state[0], o);
    if (directions[i].defined() && o.normuon) row_moments[i] = normalize_rows(directions[i], state[3], o);
  }

  // Nothing can fail from here on.
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto& [group, p, g, state, step] = updates[i];
    const auto& o = group.as<Options>();
    if (directions[i].defined()) {
      detail::mix(state[0], o.momentum, g, 1 - o.momentum);
      if (o.normuon) detail::copy(detail::array(state[3]), detail::array(row_moments[i]));
      detail::descend(p, g, directions[i], 1 - o.lr * o.weight_decay, rate_for_shape(o, p), o.caution);
    } else if (!takes_muon(o, p)) {
      const detail::AdamWRule adamw({.lr = o.lr,
                                     .betas = o.adamw_betas,
                                     .eps = o.adamw_eps,
                                     .weight_decay = o.weight_decay,
                                     .caution = o.caution},
                                    step);
      apply_momentum_rule(adamw, p, g, {&state.addresses[1]});
    }
  }
}

}  // namespace xgrad::optim
