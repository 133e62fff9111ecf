#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/copy.hpp>

namespace xgrad::optim {
namespace detail {
namespace {

constexpr unsigned master_bit = 1U << max_buffers;

}  // namespace

ParamList::ParamList(std::initializer_list<GivenTensor> params) {
  for (const GivenTensor& given : params) tensors.push_back(given.tensor);
}

ParamList::ParamList(const std::vector<std::pair<std::string, Tensor>>& named) {
  for (const auto& [name, tensor] : named) {
    names.push_back(name);
    tensors.push_back(tensor);
  }
}

unsigned buffers_in_use(const StateLayout& layout, const OptionSet& options) {
  unsigned bits = *OptimizerAccess::options(options).master_weights ? master_bit : 0;
  for (std::size_t i = 0; i < max_buffers; ++i) {
    if (layout.buffers[i].name != nullptr && layout.buffers[i].needed.value_or(true)) bits |= 1U << i;
  }
  return bits;
}

void refit(ParamState& state, const StateLayout& layout, unsigned in_use, const Tensor& param) {
  const DType dtype = compute_type(param.dtype());
  ParamState fitted = state;
  bool kept = false;
  bool made = false;
  for (std::size_t i = 0; i < max_buffers; ++i) {
    Tensor& buffer = fitted.buffers[i];
    const bool used = (in_use >> i & 1U) != 0;
    if (buffer.defined() && buffer.dtype() != dtype) buffer = copy_as(buffer, dtype);
    if (used) (buffer.defined() ? kept : made) = true;
    if (used && !buffer.defined()) {
      Shape shape = param.shape();
      if (layout.buffers[i].reduced_dim != 0) shape[layout.buffers[i].reduced_dim] = 1;
      buffer = full(shape, layout.buffers[i].initial, {.dtype = dtype});
    }
    fitted.data[i] = used ? array(buffer).data : nullptr;
  }
  if (made && !kept) fitted.step = 0;  // the count is that of the buffers
  if ((in_use & master_bit) == 0 || dtype == param.dtype()) {
    fitted.master = Tensor();
  } else if (!fitted.master.defined()) {
    fitted.master = copy_as(param, dtype);
  }
  fitted.numel = param.numel();
  fitted.dtype = param.dtype();
  fitted.in_use = in_use;
  state = std::move(fitted);
}

Tensor copy_as(const Tensor& x, DType dtype) {
  Tensor result = make_tensor(x.shape(), dtype);
  copy(array(result), array(x));
  return result;
}

Tensor precise_weight(const Tensor& param, const ParamState& state) {
  Tensor wide = copy_as(param, compute_type(param.dtype()));
  if (!state.master.defined() || wide.dtype() == param.dtype()) return wide;
  // A master weight counts only while it rounds to the parameter: anyone may have written that since.
  return where(copy_as(state.master, param.dtype()) == wide, state.master, wide);
}

void store_weight(const Tensor& param, const ParamState& state, const Tensor& values) {
  if (state.master.defined()) copy(array(state.master), array(values));
  copy(array(param), array(values));
}

}  // namespace detail

namespace {

template <class Entry>
std::vector<Group> split_by_rank(const std::vector<Entry>& entries, const Tensor& (*tensor_of)(const Entry&)) {
  std::vector<Entry> decayed;
  std::vector<Entry> spared;
  for (const Entry& entry : entries) (tensor_of(entry).dim() >= 2 ? decayed : spared).push_back(entry);
  return {Group(decayed), Group(spared, {{"weight_decay", 0.0}})};
}

}  // namespace

Params::Params(std::initializer_list<Group> groups) : groups_(groups) {
  if (groups_.empty() || !std::ranges::all_of(groups_, &Group::bare_)) return;
  std::vector<Tensor> params;
  params.reserve(groups.size());
  for (const Group& group : groups) params.push_back(group.params_.tensors[0]);
  groups_ = {Group(std::move(params))};
}

std::vector<Group> decay_groups(const std::vector<Tensor>& params) {
  return split_by_rank<Tensor>(params, [](const Tensor& param) -> const Tensor& { return param; });
}

std::vector<Group> decay_groups(const std::vector<std::pair<std::string, Tensor>>& named) {
  using Entry = std::pair<std::string, Tensor>;
  return split_by_rank<Entry>(named, [](const Entry& entry) -> const Tensor& { return entry.second; });
}

ParamGroup::ParamGroup(const OptionSet& options, detail::ParamList params)
    : OptionSet(options), params_(std::move(params)), states_(params_.tensors.size()) {}

}  // namespace xgrad::optim
