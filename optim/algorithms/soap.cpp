#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/preconditioner.hpp>
#include <xgrad/optim/soap.hpp>
#include <xgrad/tensor/kernels/linalg.hpp>

namespace xgrad::optim {
namespace {

using detail::Factor;

struct SoapDescription {
  static constexpr const char* name = "SOAP";
  using Options = SOAPOptions;
  static Fields fields(Options& o) {
    return detail::adam_fields(o, {{"shampoo_beta", o.shampoo_beta, below_one},
                                   {"precondition_frequency", o.precondition_frequency, {.low = 1}},
                                   {"max_precond_dim", o.max_precond_dim, non_negative},
                                   {"merge_dims", o.merge_dims},
                                   {"precondition_1d", o.precondition_1d},
                                   {"normalize_grads", o.normalize_grads},
                                   {"correct_bias", o.correct_bias}});
  }
};

/// The shape in which a parameter is rotated.
Shape merged_shape(const SOAPOptions& o, const Tensor& param) {
  if (!o.merge_dims) return param.shape();
  Shape shape;
  for (const std::int64_t size : param.shape()) {
    if (!shape.empty() && shape[-1] * size <= o.max_precond_dim) {
      shape[-1] *= size;
    } else {
      shape.push_back(size);
    }
  }
  return shape;
}

/// One parameter, as its rotations see it.
struct Rotated {
  Shape shape;
  std::vector<Factor> factors{};

  Tensor into_basis(const Tensor& x) const { return detail::transformed(x.view(shape), factors).view(x.shape()); }
  Tensor out_of_basis(const Tensor& x) const {
    return detail::transformed(x.view(shape), factors, /*transposed=*/true).view(x.shape());
  }
};

/// What the ratio `m / sqrt(v)` is multiplied by, as both moments started at 0.
double correction(const SOAPOptions& o, std::int64_t step) {
  return std::sqrt(bias_correction(o.betas[1], step)) / bias_correction(o.betas[0], step);
}

/// Adam's step in the basis, and then the decay.
void descend_in_basis(const Tensor& p, const Tensor& g, const detail::BufferList& state, const Rotated& rotated,
                      const SOAPOptions& o, std::int64_t step) {
  const Tensor direction =
      rotated.out_of_basis(detail::adam_direction(rotated.into_basis(g), state, o.betas, o.eps, /*root_scale=*/1));
  double rate = o.lr;
  if (o.correct_bias) rate *= correction(o, step);
  if (o.normalize_grads) rate /= 1e-30 + detail::norm_of(direction) / std::sqrt(static_cast<double>(p.numel()));
  const double shrink = 1 - o.lr * o.weight_decay;
  detail::descend(p, g, direction, shrink, shrink * rate, o.caution);
}

/// The first basis: the eigenvectors, largest first.
void start_basis(const Factor& factor) {
  const Tensor gram = detail::normalized_gram(factor);
  factor.transform.copy_(gram.defined() ? detail::eigenpairs("SOAP", gram).second.flip({1})
                                        : eye(factor.gram.size(0), {.dtype = factor.gram.dtype()}));
}

/// Sorts the basis by its estimates of the eigenvalues, and improves it by one power iteration. It returns the order,
/// or nothing if the basis stays as it is.
Tensor refine_basis(const Factor& factor) {
  const Tensor gram = detail::normalized_gram(factor);
  if (!gram.defined()) return {};
  const Tensor& q = factor.transform;
  const Tensor power = matmul(gram, q);
  Tensor order = argsort((q * power).sum(0), {.descending = true});
  const Tensor r = empty_like(q);
  detail::kernels::qr(detail::array(q), detail::array(r), detail::array(power.index_select(1, order)));
  return order;
}

/// A parameter whose basis changes in this step.
struct Refresh {
  const detail::BufferList& state;
  Rotated rotated;
  /// The first moment, in the parameter's own coordinates.
  Tensor momentum;
  double correction;
  /// For each dimension, what `refine_basis` returned.
  std::array<Tensor, Shape::max_rank> orders{};

  void move_moments() const {
    state[0].copy_(rotated.into_basis(momentum));
    const Tensor squares = state[1].view(rotated.shape);
    for (std::int64_t dim = 0; dim < squares.dim(); ++dim) {
      if (orders[dim].defined()) squares.copy_(squares.index_select(dim, orders[dim]));
    }
    // With gradients of low rank, rounding leaves some momentum where the second moment is 0, and the step there would
    // have no bound. So momentum as small as such errors gets a second moment of at least its own square.
    const double noise = (momentum.dtype() == float64 ? 0x1p-26 : 0x1p-12) * detail::norm_of(momentum);
    state[1].copy_(maximum(state[1], (correction * state[0].abs().clamp({}, noise)).square()));
  }
};

}  // namespace

SOAP::SOAP(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<SoapDescription>(options)) {}

StateLayout SOAP::layout(const ParamGroup& group, const Tensor& param) const {
  const auto& o = group.as<Options>();
  const bool rotates = param.numel() > 0 && (param.dim() > 1 || o.precondition_1d);
  std::vector<std::int64_t> sizes;
  for (const std::int64_t size : merged_shape(o, param)) {
    sizes.push_back(rotates && size > 1 && size <= o.max_precond_dim ? size : 0);
  }
  StateLayout layout = detail::factor_layout(sizes, "GG", "Q");
  layout.counts_first_step = false;
  return layout;
}

void SOAP::update(const std::vector<Update>& updates) {
  const detail::FloatModeGuard mode(detail::control_for(detail::Denormals::flush));
  std::vector<detail::Decomposition> work;
  std::deque<Refresh> refreshes;
  for (const auto& [group, p, g, state, call] : updates) {
    if (p.numel() == 0) continue;
    const auto& o = group.as<Options>();
    const std::int64_t step = call - 1;
    Rotated rotated{merged_shape(o, p)};
    for (std::int64_t dim = 0; dim < rotated.shape.size(); ++dim) rotated.factors.push_back(factor_at(state, dim));

    if (step > 0) descend_in_basis(p, g, state, rotated, o, step);
    detail::update_grams(rotated.factors, g.view(rotated.shape), o.shampoo_beta.value_or(o.betas[1]));
    if (step % o.precondition_frequency != 0) continue;

    if (step > 0) refreshes.push_back({state, rotated, rotated.out_of_basis(state[0]), correction(o, step)});
    for (std::size_t dim = 0; dim < rotated.factors.size(); ++dim) {  // NOLINT(modernize-loop-convert): `dim` is used
      const Factor& factor = rotated.factors[dim];
      if (!factor.gram.defined()) continue;
      if (step == 0) {
        work.push_back({factor.gram.size(0), [factor] { start_basis(factor); }});
      } else {
        work.push_back(
            {factor.gram.size(0), [factor, &order = refreshes.back().orders[dim]] { order = refine_basis(factor); }});
      }
    }
  }
  detail::run_decompositions(std::move(work));
  for (const Refresh& each : refreshes) each.move_moments();
}

}  // namespace xgrad::optim
