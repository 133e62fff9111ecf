#include <algorithm>
#include <xgrad/optim/internal/core.hpp>

namespace xgrad::optim {
namespace detail {

ParamList::ParamList(std::initializer_list<GivenTensor> params) {
  for (const GivenTensor& given : params) tensors.push_back(given.tensor);
}

ParamList::ParamList(const std::vector<std::pair<std::string, Tensor>>& named) {
  for (const auto& [name, tensor] : named) {
    names.push_back(name);
    tensors.push_back(tensor);
  }
}

}  // namespace detail

namespace {

constinit std::atomic<std::uint64_t> groups_made{0};

/// `tensor_of` finds the tensor in an entry, which may also hold a name.
template <class Entry, class TensorOf>
std::vector<Group> split_by_rank(const std::vector<Entry>& entries, TensorOf tensor_of) {
  std::vector<Entry> decayed;
  std::vector<Entry> spared;
  for (const Entry& entry : entries) (std::invoke(tensor_of, entry).dim() >= 2 ? decayed : spared).push_back(entry);
  return {Group(decayed), Group(spared, {{"weight_decay", 0.0}})};
}

}  // namespace

Group::Group(const Tensor& param) : params_(param), bare_(true) {}
Group::Group(std::initializer_list<detail::GivenTensor> params) : params_(params) {}
Group::Group(std::vector<Tensor> params) : params_(std::move(params)) {}
Group::Group(const std::vector<std::pair<std::string, Tensor>>& named) : params_(named) {}
Group::Group(detail::ParamList params, Settings settings)
    : params_(std::move(params)), settings_(std::move(settings)) {}
Group::Group(const Group& other) = default;
Group::Group(Group&& other) noexcept = default;
Group& Group::operator=(const Group& other) = default;
Group& Group::operator=(Group&& other) noexcept = default;
Group::~Group() = default;

Params::Params(std::vector<Tensor> params) : groups_{Group(std::move(params))} {}
Params::Params(const std::vector<std::pair<std::string, Tensor>>& named) : groups_{Group(named)} {}
Params::Params(std::vector<Group> groups) : groups_(std::move(groups)) {}
Params::Params(std::initializer_list<Group> groups) : groups_(groups) {
  if (groups_.empty() || !std::ranges::all_of(groups_, &Group::bare_)) return;
  std::vector<Tensor> params;
  params.reserve(groups.size());
  for (const Group& group : groups) params.push_back(group.params_.tensors[0]);
  groups_ = {Group(std::move(params))};
}

std::vector<Group> decay_groups(const std::vector<Tensor>& params) { return split_by_rank(params, std::identity()); }

std::vector<Group> decay_groups(const std::vector<std::pair<std::string, Tensor>>& named) {
  return split_by_rank(named, &std::pair<std::string, Tensor>::second);
}

ParamGroup::ParamGroup(const OptionSet& options, detail::ParamList params)
    : OptionSet(options), params_(std::move(params)), states_(params_.tensors.size()), id_(++groups_made) {}

ParamGroup::~ParamGroup() {
  if (!members_) return;
  for (const Tensor& param : params()) members_->erase(&detail::impl(param));
}

void ParamGroup::set_extra(const std::string& key, State value) {
  if (has(key) || key == "params" || key == "param_names")
    detail::fail("set_extra: the key '{}' is the optimizer's own", key);
  extras_[key] = std::move(value);
}

}  // namespace xgrad::optim
