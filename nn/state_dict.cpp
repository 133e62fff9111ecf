#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/internal/tree.hpp>

namespace xgrad::nn {
namespace {

void note_keys(const char* kind, const std::vector<std::string>& keys, std::string& faults) {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    faults += (i == 0 ? detail::message("\n  {} keys: '", kind) : ", '") + keys[i] + "'";
  }
}

/// Points out the usual slip: the whole checkpoint, given in place of the model's part.
void note_nested(const State& state, const std::vector<std::string>& missing, std::string& faults) {
  for (const auto& [key, value] : state.items()) {
    if (!missing.empty() && value.is_dict() && value.contains(missing.front())) {
      faults += detail::message("\n  the weights seem to lie one level down, under {}", key);
    }
  }
}

/// Gives a placeholder the memory of `source` if no one else can see that, and otherwise a copy.
void fill_placeholder(const Tensor& target, Tensor source) {
  const bool can_take = source.dtype() == target.dtype() && detail::is_exclusive(source);
  const bool frees_memory = !can_take && detail::is_exclusive(source);
  detail::replace_array(target,
                        can_take ? detail::array(source) : detail::copy_of(detail::array(source), target.dtype()));
  source = Tensor();
  // The pool would keep each converted tensor's memory, and so hold the model twice.
  if (frees_memory) empty_cache();
}

}  // namespace

State Module::state_dict() const {
  State state = State::dict();
  std::unordered_map<const detail::TensorImpl*, Tensor> copies;
  for (const detail::Slot& slot : detail::ModuleTree::slots(*this)) {
    if (slot.role == detail::Role::unsaved_buffer) continue;
    Tensor& copy = copies[&detail::impl(slot.tensor)];
    if (!copy.defined()) copy = detail::snapshot(slot.tensor);
    state[slot.name] = copy;
  }
  return state;
}

IncompatibleKeys Module::load_state_dict(State state, const LoadOptions& options) {
  if (!state.is_dict()) detail::fail("load_state_dict: {} needs a dict, but was given a {}", name(), state.kind());
  std::vector<detail::Slot> slots;
  std::unordered_set<std::string> names;
  std::unordered_map<const detail::TensorImpl*, std::string> given;  // the last key of each tensor that has one
  std::unordered_set<const detail::Storage*> written;
  for (const detail::Slot& slot : detail::ModuleTree::slots(*this)) {
    if (slot.role == detail::Role::unsaved_buffer) continue;
    slots.push_back(slot);
    names.insert(slot.name);
    written.insert(detail::array(slot.tensor).storage.get());
    if (state.contains(slot.name)) given[&detail::impl(slot.tensor)] = slot.name;
  }

  IncompatibleKeys keys;
  std::string faults;
  std::vector<std::pair<Tensor, Tensor>> copies;
  const NoGradGuard no_grad;
  for (const detail::Slot& slot : slots) {
    if (!state.contains(slot.name)) {
      const bool needed = slot.role != detail::Role::optional_buffer && !given.contains(&detail::impl(slot.tensor));
      if (needed) keys.missing_keys.push_back(slot.name);
      continue;
    }
    const State& value = state[slot.name];
    if (!value.is_tensor() || !value.tensor().defined()) {
      faults += detail::message("\n  '{}' is of kind {}, and not a tensor", slot.name,
                                value.is_tensor() ? State::Kind::none : value.kind());
    } else if (const Tensor& source = value.tensor(); source.shape() != slot.tensor.shape()) {
      faults += detail::message("\n  '{}' has shape {} in the state, but {} in the module", slot.name, source.shape(),
                                slot.tensor.shape());
    } else if (given[&detail::impl(slot.tensor)] == slot.name) {
      const std::string op = detail::message("load_state_dict of '{}'", slot.name);
      if (!detail::is_placeholder(slot.tensor)) detail::check_writable(op.c_str(), detail::array(slot.tensor));
      // A source that is one of the module's own tensors could be overwritten before its turn.
      const bool aliased = written.contains(detail::array(source).storage.get());
      copies.emplace_back(slot.tensor, aliased ? source.clone() : source.detach());
    }
  }
  for (const auto& [key, value] : state.items()) {
    if (key.is_integer() || !names.contains(key.string())) {
      keys.unexpected_keys.push_back(key.is_integer() ? to_string(key) : key.string());
    }
  }
  if (options.strict) {
    note_keys("missing", keys.missing_keys, faults);
    note_keys("unexpected", keys.unexpected_keys, faults);
    note_nested(state, keys.missing_keys, faults);
  }
  if (!faults.empty()) detail::fail("load_state_dict: the state does not fit {}:{}", name(), faults);

  state = State();
  for (auto& [target, source] : copies) {
    if (detail::is_placeholder(target)) {
      fill_placeholder(target, std::move(source));
    } else {
      target.detach().copy_(source);
    }
  }
  return keys;
}

}  // namespace xgrad::nn
