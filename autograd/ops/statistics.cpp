#include <cmath>
#include <xgrad/autograd/internal/fused.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// The weights of `cov`, checked and in `dtype`.
Tensor observation_weights(const Tensor& weights, bool are_counts, std::int64_t count, DType dtype) {
  if (weights.dim() > 1 || weights.numel() != count || weights.is_floating_point() == are_counts) {
    fail("cov: {} must be {} {}, but is {} {}", are_counts ? "fweights" : "aweights", count,
         are_counts ? "integers" : "floats", weights.dtype(), weights.shape());
  }
  kernels::refuse(array(weights < 0), array(weights), "cov: a weight must not be negative, but is {}");
  return weights.to(dtype).flatten();
}

/// `|a|^2 - 2 a.b + |b|^2` as one product, and its root, whose gradient at 0 is 0.
Tensor distances_by_product(const Tensor& a, const Tensor& b) {
  const Tensor left = pad(cat({a * -2, a.square().sum(-1, true)}, -1), {0, 1}, {.value = 1});
  const Tensor squares = matmul(left, cat({pad(b, {0, 1}, {.value = 1}), b.square().sum(-1, true)}, -1).mT());
  Tensor y = sqrt(relu(squares.detach()));
  record("cdist", y, {squares}, {y}, [](Backward& pass) {
    const Tensor distances = pass.saved(0);
    pass.give(0, pass.grad() / where(distances == 0, INFINITY, 2 * distances));
  });
  return y;
}

}  // namespace

Tensor nansum(const Tensor& x, const Dims& dims, bool keepdim) {
  return sum(is_floating_point(array("nansum", x).dtype) ? x.masked_fill(x.isnan(), 0) : x, dims, keepdim);
}

Tensor nanmean(const Tensor& x, const Dims& dims, bool keepdim) {
  const DType dtype = compute_type(common_floating_dtype("nanmean", x));
  return (nansum(x.to(dtype), dims, keepdim) / eq(x, x).sum(dims, keepdim)).to(x.dtype());
}

Tensor quantile(const Tensor& x, Operand q, const QuantileOptions& options) {
  return quantile(x, q, std::nullopt, options);
}

Tensor quantile(const Tensor& x, Operand q, std::optional<std::int64_t> dim, const QuantileOptions& options) {
  const OpScope scope("quantile");
  const DType dtype = common_floating_dtype("quantile", x);
  const std::int64_t along = wrap_dim("quantile", dim.value_or(0), x.dim());
  const Tensor lines = dim && x.dim() > 0 ? x.movedim(along, -1) : x.flatten();
  const std::int64_t last = lines.size(-1) - 1;
  // A float32 cannot count further.
  const DType exact = last > (1 << 24) ? float64 : compute_type(dtype);
  const Tensor parts = as_tensor(q, exact);
  if (last < 0 || array("quantile", parts).dim() > 1) {
    fail("quantile: it needs elements, and a number or a vector for q, but got {} and {}", x.shape(), parts.shape());
  }
  kernels::refuse(array(~((parts >= 0) & (parts <= 1))), array(parts), "quantile: q must be in [0, 1], but is {}");
  const Tensor order = lines.argsort();
  const auto at = [&](const Tensor& ranks) { return lines.gather(-1, order.gather(-1, ranks.to(int64))); };
  // A NaN is sorted to the end, and is then every quantile.
  const Tensor ranks =
      where(lines.gather(-1, order.narrow(-1, last, 1)).isnan(), last, parts.to(exact).flatten() * last);
  const std::string& how = options.interpolation;
  Tensor y;
  if (how == "lower" || how == "higher" || how == "nearest") {
    y = at(how == "lower" ? ranks : how == "higher" ? ranks.ceil() : ranks.round());
  } else if (how == "linear" || how == "midpoint") {
    y = lerp(at(ranks), at(ranks.ceil()), how == "linear" ? Operand(ranks - ranks.floor()) : 0.5).to(dtype);
  } else {
    fail("quantile: the interpolation must be linear, lower, higher, nearest or midpoint, but is '{}'", how);
  }
  y = y.movedim(-1, 0);
  while (options.keepdim && y.dim() <= x.dim()) y = y.unsqueeze(along + 1);
  return parts.dim() == 0 ? y.squeeze(0) : y;
}

Tensor unique(const Tensor& x) { return unique(x, {}).values; }

UniqueResult unique(const Tensor& x, const UniqueOptions& options) {
  const OpScope scope("unique");
  const std::int64_t count = array("unique", x).numel;
  const auto [sorted, order] = x.detach().flatten().sort();
  const Tensor is_first = (sorted != sorted.roll(1, 0));
  if (count > 0) is_first[0].fill_(true);
  const Tensor starts = is_first.nonzero().flatten();
  UniqueResult result{sorted.index_select(0, starts), {}, {}};
  if (options.return_inverse)
    result.inverse_indices = order.index_copy(0, order, is_first.cumsum(0) - 1).view(x.shape());
  if (options.return_counts) result.counts = diff(cat({starts, full({1}, count)}));
  return result;
}

Tensor bincount(const Tensor& x, const BincountOptions& options) {
  const OpScope scope("bincount");
  if (array("bincount", x).dim() != 1 || x.is_floating_point() || x.dtype() == boolean) {
    fail("bincount: expected a vector of integers, but got {} {}", x.dtype(), x.shape());
  }
  const Tensor weights = options.weights.defined() ? options.weights : full({}, 1).expand(x.shape());
  if (weights.shape() != x.shape()) fail("bincount: the weights must be {}, but are {}", x.shape(), weights.shape());
  if (options.minlength < 0) fail("bincount: minlength must not be negative, but is {}", options.minlength);
  const std::int64_t largest = x.numel() > 0 ? x.amax().item<std::int64_t>() : -1;
  if (largest == INT64_MAX) fail("bincount: the value {} needs too many bins", largest);
  if (x.numel() > 0) kernels::refuse(array(x.amin() < 0), array(x.amin()), "bincount: the value {} is negative");
  const DType dtype = !options.weights.defined() ? int64 : weights.dtype() == float32 ? float32 : float64;
  return zeros({std::max(largest + 1, options.minlength)}, {.dtype = dtype})
      .index_add_(0, x.to(int64), weights.to(dtype));
}

Tensor cov(const Tensor& x, const CovOptions& options) {
  const OpScope scope("cov");
  if (array("cov", x).dim() > 2) fail("cov: expected up to 2 dimensions, but the shape is {}", x.shape());
  const DType dtype = floating_result_type("cov", {x});
  const Tensor rows = (x.dim() == 2 ? x : x.reshape({1, x.numel()})).to(compute_type(dtype)).contiguous();
  const std::int64_t count = rows.size(1);
  const bool is_weighted = options.fweights.defined() || options.aweights.defined();
  const auto checked = [&](const Tensor& weights, bool are_counts) {
    return weights.defined() ? observation_weights(weights, are_counts, count, rows.dtype()) : rows.new_ones({count});
  };
  const Tensor reliability = checked(options.aweights, false), weights = checked(options.fweights, true) * reliability;
  const Tensor total = weights.sum();
  if (is_weighted) kernels::refuse(array(total == 0), array(total), "cov: the weights sum to {}");
  const Tensor centred = rows - (is_weighted ? matmul(rows, weights) / total : rows.mean(1)).unsqueeze(1);
  const Tensor degrees = (total - options.correction * (weights * reliability).sum() / total).clamp(0);
  return (matmul(centred, (is_weighted ? centred * weights : centred).t()) / degrees).squeeze().to(dtype);
}

Tensor corrcoef(const Tensor& x) {
  const Tensor c = cov(x);
  if (c.dim() == 0) return div(c, c);
  const Tensor deviations = c.diagonal().sqrt();
  return (c / deviations.unsqueeze(1) / deviations).clamp(-1, 1);
}

Tensor cdist(const Tensor& a, const Tensor& b, const CdistOptions& options) {
  const OpScope scope("cdist");
  const DType dtype = common_floating_dtype("cdist", a, {b});
  if (a.dim() < 2 || array("cdist", b).dim() < 2 || a.size(-1) != b.size(-1)) {
    fail("cdist: expected matrices with equally many columns, but got {} and {}", a.shape(), b.shape());
  }
  if (!(options.p >= 0)) fail("cdist: p must not be negative, but is {}", options.p);
  if (dtype < float32) return cdist(a.to(float32), b.to(float32), options).to(dtype);
  const std::string& mode = options.compute_mode;
  const bool by_size = mode == CdistOptions().compute_mode, always = mode == "use_mm_for_euclid_dist";
  if (!by_size && !always && mode != "donot_use_mm_for_euclid_dist") fail("cdist: there is no compute_mode '{}'", mode);
  const bool by_product = options.p == 2 && (always || (by_size && std::max(a.size(-2), b.size(-2)) > 25));
  if (by_product) return distances_by_product(a, b);
  // A few rows at a time, so that their differences stay in the cache, with the points along the last dimension.
  const Tensor columns = b.mT().contiguous().unsqueeze(-3);
  std::vector<Tensor> blocks = a.split(1 + (1 << 16) / (1 + b.numel()), -2);
  for (Tensor& block : blocks) block = (block.unsqueeze(-1) - columns).norm(a.size(-1) > 0 ? options.p : 1, -2);
  return cat(blocks, -2);
}

}  // namespace xgrad
