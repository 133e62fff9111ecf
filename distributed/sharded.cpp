#include <algorithm>
#include <sstream>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/distributed/internal/channel.hpp>
#include <xgrad/distributed/sharded.hpp>
#include <xgrad/io/serialization.hpp>
#include <xgrad/optim/internal/core.hpp>

namespace xgrad::distributed {

using detail::fail;
using detail::message;
using optim::detail::OptimizerAccess;

namespace {

std::shared_ptr<optim::detail::OptimizerCore> core_to_shard(const std::unique_ptr<optim::Optimizer>& inner) {
  if (!inner) fail("Sharded: the inner optimizer is null");
  if (OptimizerAccess::core(*inner)->couples_parameters) {
    fail("Sharded: {} updates each parameter from all the others, so it cannot be shared out", inner->name());
  }
  return OptimizerAccess::core(*inner);
}

/// Adds the entries of one rank's state dict. What all ranks hold alike, such as the options, is there already.
void merge(State& whole, const State& share) {
  for (const auto& [key, value] : share.items()) {
    if (value.is_dict()) {
      if (!whole.contains(key)) whole[key] = State::dict();
      merge(whole[key], value);
    } else if (!whole.contains(key)) {
      whole[key] = value.is_tensor() ? State(detail::snapshot(value.tensor())) : value;
    }
  }
}

}  // namespace

Sharded::Sharded(std::unique_ptr<Optimizer> inner, const World& world)
    : Optimizer(core_to_shard(inner)), inner_(std::move(inner)), channel_(world.channel_), shares_(world.size()) {
  std::vector<optim::ParamGroup*> groups;
  for (optim::ParamGroup& group : param_groups()) groups.push_back(&group);
  share_out(groups);
  // A load keeps only this rank's share of whatever state there already is.
  inner_->load_state_dict(inner_->state_dict());
  OptimizerAccess::core(*this)->is_sharded = true;
}

/// The largest parameter goes first, and each to the rank that has least.
void Sharded::share_out(const std::vector<optim::ParamGroup*>& groups) {
  std::string account = "parameters to share out for " + inner_->name();
  std::vector<std::pair<Tensor, bool*>> waiting;
  for (optim::ParamGroup* group : groups) {
    for (std::size_t i = 0; i < group->params().size(); ++i) {
      const Tensor& param = group->params()[i];
      bool& excluded = OptimizerAccess::states(*group)[i].excluded;
      // One that the optimizer's own filter leaves out stays untouched everywhere.
      if (excluded) continue;
      const std::string name = group->param_names().empty() ? std::to_string(i) : "'" + group->param_names()[i] + "'";
      account += message("\nthe parameter {} of {} {}", name, param.dtype(), param.shape());
      waiting.emplace_back(param, &excluded);
    }
  }
  channel_->agree(account);

  std::vector<std::int64_t> loads(shares_.size());
  for (std::size_t rank = 0; rank < shares_.size(); ++rank) {
    for (const Tensor& param : shares_[rank]) loads[rank] += param.numel();
  }
  std::ranges::stable_sort(waiting, std::greater(), [](const auto& entry) { return entry.first.numel(); });
  for (const auto& [param, excluded] : waiting) {
    const auto rank = std::ranges::min_element(loads) - loads.begin();
    loads[rank] += param.numel();
    shares_[rank].push_back(param);
    *excluded = rank != channel_->place().rank;
  }
}

void Sharded::admit(optim::ParamGroup& group) {
  OptimizerAccess::admit(*inner_, group);
  share_out({&group});
}

Tensor Sharded::take_step(const Closure& closure) {
  for (const std::vector<Tensor>& share : shares_) {
    for (const Tensor& param : share) detail::check_writable("step", detail::array(param));
  }
  Tensor loss = inner_->step(closure);
  channel_->agree("a sharded step");
  for (int rank = 0; rank < std::ssize(shares_); ++rank) channel_->broadcast(shares_[rank], rank);
  return loss;
}

State Sharded::save() const {
  std::ostringstream own;
  io::save(own, inner_->state_dict());
  channel_->agree("a sharded optimizer's state_dict");
  State whole = State::dict();
  for (std::string& bytes : channel_->all_gather(std::move(own).str())) {
    std::istringstream share(std::move(bytes));
    merge(whole, io::load(share));
  }
  return whole;
}

std::function<void()> Sharded::stage_load(const State& state) {
  // A rank checks only its own share, and none may load unless all can.
  std::function<void()> load;
  std::string fault;
  try {
    load = OptimizerAccess::stage_load(*inner_, state);
  } catch (const Error& error) {
    fault = error.what();
  }
  channel_->agree("a sharded optimizer's load_state_dict");
  for (const std::string& any : channel_->all_gather(fault)) {
    if (!any.empty()) throw Error(any);
  }
  return load;
}

Tensor Sharded::eval_weight(const optim::ParamGroup& group, std::size_t index) const {
  const Tensor& param = group.params()[index];
  const Tensor own = OptimizerAccess::eval_weight(*inner_, group, index);
  channel_->agree(message("evaluation weights of shape {}", param.shape()));
  const Tensor owner = full({}, own.defined() ? channel_->place().rank : -1);
  channel_->all_reduce(detail::array(owner), ReduceOp::max);
  if (owner.item<int>() < 0) return {};
  Tensor weight = own.defined() ? own.to(param.dtype()).clone() : empty_like(param);
  channel_->broadcast({weight}, owner.item<int>());
  return weight;
}

std::string Sharded::name() const {
  OptimizerAccess::core(*this);  // refuses one that has been moved from
  return inner_->name();
}

std::string Sharded::repr() const {
  OptimizerAccess::core(*this);
  return message("Sharded (\nranks: {}\n{}\n)", shares_.size(), inner_->repr());
}

}  // namespace xgrad::distributed
