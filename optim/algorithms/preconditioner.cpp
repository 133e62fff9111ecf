#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/adamw.hpp>
#include <xgrad/optim/internal/preconditioner.hpp>
#include <xgrad/tensor/kernels/linalg.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::optim::detail {

StateLayout factor_layout(const std::vector<std::int64_t>& sizes, const char* gram_name, const char* transform_name) {
  StateLayout layout;
  layout.buffers = {{"exp_avg"}, {"exp_avg_sq"}};
  layout.restarts_as_one = true;
  for (std::int64_t i = 0; i < std::ssize(sizes); ++i) {
    for (const char* name : {gram_name, transform_name}) {
      layout.buffers.push_back({.name = sizes[i] > 0 ? name : nullptr, .shape = Shape{sizes[i], sizes[i]}, .index = i});
    }
  }
  return layout;
}

void update_grams(std::span<const Factor> factors, const Tensor& g, double beta) {
  for (std::int64_t dim = 0; dim < std::ssize(factors); ++dim) {
    if (!factors[dim].gram.defined()) continue;
    const Tensor rows = g.transpose(0, dim).reshape({g.size(dim), -1});
    mix(factors[dim].gram, beta, matmul(rows, rows.t()), 1 - beta);
  }
}

Tensor transformed(const Tensor& x, std::span<const Factor> factors, bool transposed) {
  if (std::ranges::none_of(factors, &Tensor::defined, &Factor::transform)) return x.contiguous();
  // Each round is one matrix product, which takes the first dimension and leaves it last.
  Tensor y = x;
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
    y = y.reshape({x.size(dim), -1}).t();
    const Tensor& matrix = factors[dim].transform;
    if (matrix.defined()) y = matmul(y, transposed ? matrix.t() : matrix);
  }
  return y.contiguous().view(x.shape());
}

Tensor adam_direction(const Tensor& g, const BufferList& state, std::array<double, 2> betas, double eps,
                      double root_scale) {
  // Adam's step from 0, at a rate of -1.
  AdamWRule adam({.betas = betas, .eps = eps, .weight_decay = 0}, 1);
  adam.step_size = -1;
  adam.root_scale = root_scale;
  Tensor direction = zeros_like(g);
  const std::array<void*, 3> moments{state.addresses[0], state.addresses[1], nullptr};
  apply_rule(adam, array(direction), array(g), {moments.data()});
  return direction;
}

Tensor normalized_gram(const Factor& factor) {
  const double norm = norm_of(factor.gram);
  return norm > 0 && std::isfinite(norm) ? factor.gram / norm : Tensor();
}

std::pair<Tensor, Tensor> eigenpairs(const char* op, const Tensor& matrix) {
  const Tensor values = make_tensor(Shape{matrix.size(0)}, matrix.dtype());
  const Tensor vectors = empty_like(matrix);
  kernels::eigh(array(values), array(vectors), array(matrix), op);
  return {values, vectors};
}

void run_decompositions(std::vector<Decomposition> work) {
  // The cost grows as the cube of the size, so each thread takes the largest that is left.
  std::ranges::sort(work, std::greater(), &Decomposition::size);
  std::atomic<std::size_t> next{0};
  const std::uint64_t control = FloatModeGuard::read();
  parallel_for(std::ssize(work), 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
    const FloatModeGuard mode(control);
    for (std::size_t i = next++; i < work.size(); i = next++) work[i].run();
  });
}

}  // namespace xgrad::optim::detail
