#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/embedding.hpp>
#include <xgrad/nn/functional/embedding_bag.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

constexpr const char* bag_op = "embedding_bag";

/// For each of `count` indices, the last bag that starts at or before it.
Tensor bags_from(const Tensor& offsets, std::int64_t count) {
  if (offsets.dim() != 1 || offsets.numel() == 0 || (offsets.dtype() != int64 && offsets.dtype() != int32)) {
    fail("{}: the offsets must be a vector of one or more integers, but are {} {}", bag_op, offsets.dtype(),
         offsets.shape());
  }
  const Tensor later = offsets[{Slice(1, {})}];
  kernels::refuse(array(offsets[0] != 0), array(offsets[0]), "embedding_bag: the first offset must be 0, but is {}");
  kernels::refuse(array((later < offsets[{Slice(0, -1)}]) | (later > count)), array(later),
                  "embedding_bag: offset {} is below the one before it, or past the end of the indices");
  return zeros({count + 1}, {.dtype = int64})
      .index_add(0, later, ones_like(later, {.dtype = int64}))
      .narrow(0, 0, count)
      .cumsum(0);
}

}  // namespace

Tensor embedding_bag(const Tensor& indices, const Tensor& weight, const EmbeddingBagFuncOptions& options) {
  const OpScope scope(bag_op);
  const Tensor &offsets = options.offsets, &factors = options.per_sample_weights;
  const std::string& mode = options.mode;
  const DType wide = compute_type(common_floating_dtype(bag_op, weight, {factors}));
  if (mode != "sum" && mode != "mean" && mode != "max")
    fail("{}: mode must be 'sum', 'mean' or 'max', but is '{}'", bag_op, mode);
  if (array(bag_op, indices).dim() != (offsets.defined() ? 1 : 2)) {
    fail("{}: the indices {} must be a vector with offsets, or a matrix without", bag_op, indices.shape());
  }
  if (factors.defined() && (mode != "sum" || factors.shape() != indices.shape())) {
    fail("{}: per_sample_weights need mode 'sum' and the shape {}, but got '{}' and {}", bag_op, indices.shape(), mode,
         factors.shape());
  }
  Tensor bags = offsets.defined() ? bags_from(offsets, indices.numel())
                                  : arange(indices.size(0)).unsqueeze(1).expand_as(indices).contiguous().flatten();
  const std::int64_t count =
      offsets.defined() ? offsets.numel() - (options.include_last_offset ? 1 : 0) : indices.size(0);
  const Tensor flat = indices.flatten();
  Tensor rows = embedding(flat, weight, {.padding_idx = options.padding_idx, .sparse = options.sparse}).to(wide);
  // What belongs to no bag goes into one more, which is dropped at the end.
  if (const auto padding = options.padding_idx)
    bags = bags.masked_fill(flat == *padding + (*padding < 0 ? weight.size(0) : 0), count);

  Tensor y;
  if (mode == "max") {
    const Tensor winners = make_tensor(Shape{count + 1, weight.size(1)}, int64);
    kernels::find_bag_maxima(array(winners), array(rows), array(bags));
    y = pad(rows, {0, 0, 0, 1}).gather(0, winners);
  } else {
    if (factors.defined()) rows = rows * factors.flatten().unsqueeze(1);
    y = zeros({count + 1, weight.size(1)}, {.dtype = wide}).index_add(0, bags, rows);
  }
  if (mode == "mean")
    y = y / zeros({count + 1}, {.dtype = int64}).index_add(0, bags, ones_like(bags)).clamp(1).unsqueeze(1);
  return y.narrow(0, 0, count).to(weight.dtype());
}

}  // namespace xgrad::nn
