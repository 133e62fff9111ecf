#pragma once

#include <xgrad/optim/options.hpp>

namespace xgrad::optim {

namespace detail {

/// A tensor in braces. Unlike `Tensor`, it cannot be made from `{}`.
struct GivenTensor {
  GivenTensor(Tensor given) : tensor(std::move(given)) {}
  Tensor tensor;
};

/// Parameters, with their names or without.
struct ParamList {
  ParamList(const Tensor& param) : tensors{param} {}
  ParamList(std::initializer_list<GivenTensor> params);
  ParamList(std::vector<Tensor> params) : tensors(std::move(params)) {}
  ParamList(const std::vector<std::pair<std::string, Tensor>>& named);

  std::vector<Tensor> tensors;
  std::vector<std::string> names;
};

inline constexpr std::size_t max_buffers = 4;

/// What an optimizer remembers of one parameter.
struct ParamState {
  std::int64_t step = 0;
  /// The parameter's size and dtype when the buffers were last fitted to it.
  std::int64_t numel = -1;
  DType dtype = float32;
  /// Which buffers were then in use, one bit each; the bit after them is `master`'s.
  unsigned in_use = 0;
  /// Another process updates this parameter.
  bool excluded = false;
  std::array<double, 2> scalars{};
  /// The buffers' elements, which spares the step a cache miss for each.
  std::array<void*, max_buffers> data{};
  std::array<Tensor, max_buffers> buffers;
  Tensor master;
};

}  // namespace detail

/// Parameters, and the options in which they differ from their optimizer: `{biases, {{"weight_decay", 0.0}}}`.
class Group {
 public:
  Group(const Tensor& param) : params_(param), bare_(true) {}
  Group(std::initializer_list<detail::GivenTensor> params) : params_(params) {}
  Group(std::vector<Tensor> params) : params_(std::move(params)) {}
  Group(const std::vector<std::pair<std::string, Tensor>>& named) : params_(named) {}
  Group(detail::ParamList params, Settings settings) : params_(std::move(params)), settings_(std::move(settings)) {}

 private:
  friend class Optimizer;
  friend class Params;
  detail::ParamList params_;
  Settings settings_;
  bool bare_ = false;
};

/// What an optimizer is given: `parameters()`, `named_parameters()`, tensors in braces, or groups. `{w, b}` is one
/// group, and `{{w}, {b}}` is two.
class Params {
 public:
  Params(std::vector<Tensor> params) : groups_{Group(std::move(params))} {}
  Params(const std::vector<std::pair<std::string, Tensor>>& named) : groups_{Group(named)} {}
  Params(std::vector<Group> groups) : groups_(std::move(groups)) {}
  Params(std::initializer_list<Group> groups);

 private:
  friend class Optimizer;
  std::vector<Group> groups_;
};

/// The usual two groups: tensors of two or more dimensions, which take the optimizer's weight decay, and the rest
/// (biases and the gains of norms), which take none. Both are there even if one is empty.
std::vector<Group> decay_groups(const std::vector<Tensor>& params);
std::vector<Group> decay_groups(const std::vector<std::pair<std::string, Tensor>>& named);

/// A group inside an optimizer, with its options. It stays at one address, even when the optimizer moves.
class ParamGroup : public OptionSet {
 public:
  ParamGroup(const OptionSet& options, detail::ParamList params);
  ParamGroup(const ParamGroup&) = delete;
  ParamGroup& operator=(const ParamGroup&) = delete;
  ~ParamGroup() = default;

  const std::vector<Tensor>& params() const { return params_.tensors; }
  /// Empty unless the parameters came with names.
  const std::vector<std::string>& param_names() const { return params_.names; }

 private:
  friend struct detail::OptimizerAccess;
  detail::ParamList params_;
  std::vector<detail::ParamState> states_;
};

}  // namespace xgrad::optim
