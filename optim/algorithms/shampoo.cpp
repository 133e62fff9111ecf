#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/preconditioner.hpp>
#include <xgrad/optim/shampoo.hpp>

namespace xgrad::optim {
namespace {

using detail::Factor;

struct ShampooDescription {
  static constexpr const char* name = "Shampoo";
  using Options = ShampooOptions;
  static Fields fields(Options& o) {
    return detail::adam_fields(o, {{"matrix_eps", o.matrix_eps, positive},
                                   {"precondition_frequency", o.precondition_frequency, {.low = 1}},
                                   {"max_precond_dim", o.max_precond_dim, {.low = 1}},
                                   {"precondition_1d", o.precondition_1d}});
  }
};

/// Views of the blocks of a tensor in a parameter's shape, in row-major order. One that takes Adam's step has none.
std::vector<Tensor> blocks_of(const Tensor& x, const ShampooOptions& o) {
  if (x.numel() == 0 || x.dim() < (o.precondition_1d ? 1 : 2)) return {};
  std::vector<Tensor> blocks = {x.detach()};
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
    if (x.size(dim) <= o.max_precond_dim) continue;
    for (const Tensor& block : std::exchange(blocks, {})) {
      std::ranges::copy(block.split(o.max_precond_dim, dim), std::back_inserter(blocks));
    }
  }
  return blocks;
}

/// One for each dimension of a block.
std::vector<Factor> factors_of(const detail::BufferList& state, std::size_t block, std::size_t dims) {
  std::vector<Factor> factors;
  for (std::size_t dim = 0; dim < dims; ++dim) factors.push_back(factor_at(state, block * dims + dim));
  return factors;
}

/// Grafting sets the length of a step, so a root need only be right up to its scale, and needs no bias correction.
void take_root(const Factor& factor, double exponent, double matrix_eps) {
  const Tensor gram = detail::normalized_gram(factor);
  if (!gram.defined()) {
    factor.transform.copy_(eye(factor.gram.size(0)));
    return;
  }
  // The smallest eigenvalues weigh most, and in float32 the solver's errors are as large as they.
  const auto [values, vectors] = detail::eigenpairs("Shampoo", gram.to(float64));
  const Tensor roots = (values.clamp(0) / values[-1] + matrix_eps).pow(exponent);
  factor.transform.copy_(matmul(vectors * roots, vectors.t()));
}

bool takes_roots(const ShampooOptions& o, std::int64_t step) {
  // The first few gradients span few directions, so early roots go stale quickly.
  if (step < o.precondition_frequency) return std::has_single_bit(static_cast<std::uint64_t>(step));
  return step % o.precondition_frequency == 0;
}

}  // namespace

Shampoo::Shampoo(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<ShampooDescription>(options)) {}

StateLayout Shampoo::layout(const ParamGroup& group, const Tensor& param) const {
  std::vector<std::int64_t> sizes;
  for (const Tensor& block : blocks_of(param, group.as<Options>())) {
    for (const std::int64_t size : block.shape()) sizes.push_back(size > 1 ? size : 0);
  }
  return detail::factor_layout(sizes, "factor", "inverse_root");
}

void Shampoo::update(const std::vector<Update>& updates) {
  const detail::FloatModeGuard mode(detail::control_for(detail::Denormals::flush));
  std::vector<detail::Decomposition> work;
  for (const auto& [group, p, g, state, step] : updates) {
    const auto& o = group.as<Options>();
    const std::vector<Tensor> blocks = blocks_of(g, o);
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      std::vector<Factor> factors = factors_of(state, b, p.dim());
      detail::update_grams(factors, blocks[b], o.betas[1]);
      if (!takes_roots(o, step)) continue;
      std::erase_if(factors, [](const Factor& factor) { return !factor.gram.defined(); });
      for (const Factor& factor : factors) {
        const double exponent = -0.5 / static_cast<double>(factors.size());
        work.push_back({factor.gram.size(0), [factor, exponent, &o] { take_root(factor, exponent, o.matrix_eps); }});
      }
    }
  }
  detail::run_decompositions(std::move(work));

  for (const auto& [group, p, g, state, step] : updates) {
    const auto& o = group.as<Options>();
    const double root_scale = 1 / std::sqrt(bias_correction(o.betas[1], step));
    const Tensor direction = detail::adam_direction(g, state, o.betas, o.eps, root_scale);
    // Grafting: each block of Adam's direction keeps its length, and turns to Shampoo's.
    const std::vector<Tensor> blocks = blocks_of(direction, o);
    const std::vector<Tensor> momenta = blocks_of(state[0], o);
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      const Tensor own = detail::transformed(momenta[b], factors_of(state, b, p.dim()));
      const double length = detail::norm_of(own);
      if (length > 0) blocks[b].copy_(own / length * detail::norm_of(blocks[b].contiguous()));
    }
    detail::descend(p, g, direction, 1 - o.lr * o.weight_decay, o.lr / bias_correction(o.betas[0], step), o.caution);
  }
}

}  // namespace xgrad::optim
