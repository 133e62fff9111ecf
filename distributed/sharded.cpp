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
using optim::detail::states_of;

namespace {

/// The rank that updates each parameter of a group, or -1 for none. It is empty until the group has been shared out.
using Owners = std::vector<int>;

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
    : Wrapper("Sharded", std::move(inner)), channel_(world.channel_), shares_(world.size()) {
  if (Wrapper::couples_parameters()) {
    fail("Sharded: {} updates each parameter from all the others, so it cannot be shared out", wrapped().name());
  }
  share_out();
  // A load keeps only this rank's share of whatever state there already is.
  wrapped().load_state_dict(wrapped().state_dict());
}

/// Gives the parameters of new groups their ranks: the largest goes first, and each to the rank that has least.
void Sharded::share_out() {
  const auto is_new = [&](const optim::ParamGroup& group) {
    return group_state<Owners>(group).size() != group.params().size();
  };
  if (std::ranges::none_of(param_groups(), is_new)) return;
  std::string account = "parameters to share out for " + wrapped().name();
  std::vector<std::int64_t> loads(shares_.size());
  std::vector<std::pair<const optim::ParamGroup*, std::size_t>> waiting;
  for (const optim::ParamGroup& group : param_groups()) {
    for (std::size_t i = 0; i < group.params().size(); ++i) {
      const Tensor& param = group.params()[i];
      if (!is_new(group)) {
        if (const int owner = group_state<Owners>(group)[i]; owner >= 0) loads[owner] += param.numel();
      } else if (!states_of(group)[i].excluded) {  // one that the optimizer's own filter leaves out has no rank
        account +=
            message("\nthe parameter {} of {} {}", optim::detail::label_of(group, i), param.dtype(), param.shape());
        waiting.emplace_back(&group, i);
      }
    }
    group_state<Owners>(group).reserve(group.params().size());
  }
  channel_->agree(account);

  for (const optim::ParamGroup& group : param_groups()) group_state<Owners>(group).resize(group.params().size(), -1);
  const auto size_of = [](const auto& entry) { return entry.first->params()[entry.second].numel(); };
  std::ranges::stable_sort(waiting, std::greater(), size_of);
  for (const auto& entry : waiting) {
    const auto rank = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[rank] += size_of(entry);
    group_state<Owners>(*entry.first)[entry.second] = rank;
    states_of(*entry.first)[entry.second].excluded = rank != channel_->place().rank;
  }
}

void Sharded::admit(optim::ParamGroup& group) {
  Wrapper::admit(group);
  share_out();
}

/// Fills `shares_`, and makes room for their messages.
void Sharded::list_shares(detail::Array& room) {
  share_out();
  for (std::vector<Tensor>& share : shares_) share.clear();
  for (const optim::ParamGroup& group : param_groups()) {
    const Owners& owners = group_state<Owners>(group);
    for (std::size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] < 0) continue;
      detail::check_writable("step", detail::array(group.params()[i]));
      shares_[owners[i]].push_back(group.params()[i]);
    }
  }
  for (const std::vector<Tensor>& share : shares_) detail::Channel::make_room(room, share);
}

Tensor Sharded::take_step(const Closure& closure) {
  // All is allocated before the inner step, so that nothing fails after it.
  detail::Array room;
  list_shares(room);
  std::string account = "a sharded step";
  for (const std::vector<Tensor>& share : shares_) {
    std::int64_t bytes = 0;
    for (const Tensor& param : share) bytes += param.numel() * element_size(param.dtype());
    account += message("\na share of {} bytes", bytes);
  }
  Tensor loss = wrapped().step(closure);
  if (closure) list_shares(room);  // it may have changed the groups or the dtypes
  channel_->agree(account);
  for (int rank = 0; rank < std::ssize(shares_); ++rank) channel_->broadcast(shares_[rank], rank, room);
  return loss;
}

State Sharded::save() const {
  std::ostringstream own;
  io::save(own, wrapped().state_dict());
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
  share_out();
  std::function<void()> load;
  std::string fault;
  try {
    load = Wrapper::stage_load(state);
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
  const Tensor own = Wrapper::eval_weight(group, index);
  channel_->agree(message("evaluation weights of shape {}", param.shape()));
  const Tensor owner = full({}, own.defined() ? channel_->place().rank : -1);
  channel_->all_reduce(detail::array(owner), ReduceOp::max);
  if (owner.item<int>() < 0) return {};
  Tensor weight = own.defined() ? own.to(param.dtype()).clone() : empty_like(param);
  channel_->broadcast({weight}, owner.item<int>());
  return weight;
}

optim::Settings Sharded::settings() const { return {{"ranks", shares_.size()}}; }

}  // namespace xgrad::distributed
