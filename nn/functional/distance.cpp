#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/distance.hpp>
#include <xgrad/nn/internal/cores.hpp>

namespace xgrad::nn {

using namespace detail;

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  const Tensor wide = x.to(compute_type(common_floating_dtype("normalize", x)));
  const Tensor lengths = wide.norm(options.p, wrap_dim("normalize", options.dim, x.dim()), true);
  return (wide / lengths.clamp(options.eps)).to(x.dtype());
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityOptions& options) {
  constexpr const char* op = "cosine_similarity";
  const Shape shape = result_shape(op, {a, b});
  const std::int64_t dim = wrap_dim(op, options.dim, shape.size());
  const DType dtype = floating_result_type(op, {a, b});
  const Tensor x = a.to(compute_type(dtype)).expand(shape), y = b.to(x.dtype()).expand(shape);
  return ((x * y).sum(dim) / raised_to(x.norm(2, dim), options.eps) / raised_to(y.norm(2, dim), options.eps)).to(dtype);
}

Tensor pairwise_distance(const Tensor& a, const Tensor& b, const PairwiseDistanceOptions& options) {
  return (a - b + options.eps).norm(options.p, -1, options.keepdim);
}

}  // namespace xgrad::nn
