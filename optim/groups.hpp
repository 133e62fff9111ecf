#pragma once

#include <xgrad/optim/options.hpp>

namespace xgrad::optim {

class ParamGroup;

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

struct Membership;

/// A value of any type, as `Optimizer::group_state` keeps it.
struct GroupState {
  const std::type_info* type = &typeid(void);
  std::shared_ptr<void> value;
};

/// The state of each of the group's parameters.
inline std::vector<ParamState>& states_of(const ParamGroup& group);

}  // namespace detail

/// Parameters, and the options in which they differ from their optimizer: `{biases, {{"weight_decay", 0.0}}}`.
class Group {
 public:
  Group(const Tensor& param);
  Group(std::initializer_list<detail::GivenTensor> params);
  Group(std::vector<Tensor> params);
  Group(const std::vector<std::pair<std::string, Tensor>>& named);
  Group(detail::ParamList params, Settings settings);
  Group(const Group& other);
  Group(Group&& other) noexcept;
  Group& operator=(const Group& other);
  Group& operator=(Group&& other) noexcept;
  ~Group();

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
  Params(std::vector<Tensor> params);
  Params(const std::vector<std::pair<std::string, Tensor>>& named);
  Params(std::vector<Group> groups);
  Params(std::initializer_list<Group> groups);

 private:
  friend class Optimizer;
  std::vector<Group> groups_;
};

/// The usual two groups: tensors of two or more dimensions, which take the optimizer's weight decay, and the rest
/// (biases and the gains of norms), which take none. Both are there even if one is empty.
std::vector<Group> decay_groups(const std::vector<Tensor>& params);
std::vector<Group> decay_groups(const std::vector<std::pair<std::string, Tensor>>& named);

/// A group inside an optimizer, with its options. It stays at one address, even when the optimizer moves. Whatever is
/// known about a group is kept in it or under its `id`, never by its position, so any group may be dropped at any time.
class ParamGroup : public OptionSet {
 public:
  ParamGroup(const OptionSet& options, detail::ParamList params);
  ParamGroup(const ParamGroup&) = delete;
  ParamGroup& operator=(const ParamGroup&) = delete;
  ~ParamGroup();

  const std::vector<Tensor>& params() const { return params_.tensors; }
  /// Empty unless the parameters came with names.
  const std::vector<std::string>& param_names() const { return params_.names; }
  /// A number that no other group of this process has had.
  std::uint64_t id() const { return id_; }

  /// A dict of the entries that are saved and loaded with the group but are no options, such as a scheduler's
  /// `initial_lr` or a user's `lr_scale`. They have no effect on a step.
  const State& extras() const { return extras_; }
  void set_extra(const std::string& key, State value);

 private:
  friend class Optimizer;
  friend std::vector<detail::ParamState>& detail::states_of(const ParamGroup& group);

  detail::ParamList params_;
  mutable std::vector<detail::ParamState> states_;
  /// `Optimizer::group_state` of the innermost optimizer, and then of each wrapper.
  mutable std::vector<detail::GroupState> group_states_;
  /// Its optimizer's; null until that has admitted it.
  std::shared_ptr<detail::Membership> members_;
  std::uint64_t id_;
  State extras_ = State::dict();
};

inline std::vector<detail::ParamState>& detail::states_of(const ParamGroup& group) { return group.states_; }

}  // namespace xgrad::optim
