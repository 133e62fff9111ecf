// The rule: a recording is kept only if a replay would do all that this run did. Whatever else the function does with
// tensors, such as keeping one or calling a hook, makes it give up, and the call then stands as a plain one.

#include <algorithm>
#include <xgrad/autograd/internal/recording.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {
namespace {

constexpr const char* keeps_an_argument = "keeps an argument; copy_ it into a tensor that exists";

std::int32_t other_owners(const Tensor& x) {
  return x.defined() ? array(x).storage->owners() - array(x).storage->capture.recordings : 0;
}

}  // namespace

Place place_of(const Tensor& handle, std::uintptr_t frame) {
  constexpr std::uintptr_t same_stack = 1 << 20;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const auto address = reinterpret_cast<std::uintptr_t>(&handle);
  if (address < here || frame - here > same_stack) return Place::elsewhere;
  if (address < frame) return Place::inner;
  return address - frame < same_stack ? Place::outer : Place::elsewhere;
}

int Setting::get() const {
  if (session != nullptr) session->note_setting(*cell_);
  return cell_->value.load(std::memory_order_relaxed);
}

void Setting::set(int value) {
  if (get() != value) cell_->value = value;
}

void Setting::renew() {
  if (!cell_->unique()) std::exchange(cell_, Ref<Cell>::make(cell_->value))->value = Cell::gone;
}

Session::Session(Recording& recording, const Invocation& call)
    : recording_(recording), arguments_(call.arguments), recorder_(std::make_shared<replay::Recorder>(call.frame)) {
  for (const Tensor& x : arguments_) {
    Recording::Form& form = recording.arguments_.emplace_back(x);
    stand_ins_.push_back(x.defined() ? x.detach() : x);
    if (!x.defined()) continue;
    pins_.emplace_back(*array(x).storage, array(x).storage->capture.recordings);
    form.buffer = recorder_->add_argument(impl(stand_ins_.back()).array);
    impl(stand_ins_.back()).set_variable(form.requires_grad);
  }
  for (const Tensor& x : arguments_) owners_.push_back(other_owners(x));
  run(call);
  release_assigned();
  note_gradients();
  for (Tensor& result : outcome.results) recording.results_.push_back(hand_out(result));
  check_nothing_escapes();
  recorder_->finish();
  note_conditions();
  if (reason_to_give_up().empty()) return;
  // A replay will not miss these, but other functions' recordings might.
  for (const auto& storage : rebound_) ++storage->capture.replacements;
}

void Session::run(const Invocation& call) {
  struct Scope {
    Scope(Session* own, replay::Recorder* recorder) { std::tie(session, replay::recorder) = std::pair(own, recorder); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { std::tie(session, replay::recorder) = std::pair(nullptr, nullptr); }
  };
  const Scope scope(this, recorder_.get());
  const ModeGuard observing(Mode::observer, 0, std::static_pointer_cast<KernelObserver>(recorder_));
  outcome.results = call.body(stand_ins_);
  for (Tensor& result : outcome.results) {
    if (!result.defined()) continue;
    cuts_a_graph = cuts_a_graph || result.requires_grad();
    result = result.detach();
    // A later call must not write into what an earlier one returned.
    const auto is_its_gradient = [&](const Touched& each) {
      return impl(each.leaf).grad && overlap(impl(each.leaf).grad->array, array(result));
    };
    if (!recorder_->is_made_here(array(result)) || std::ranges::any_of(touched_, is_its_gradient))
      result = result.clone();
  }
}

std::size_t Session::argument_index(const TensorImpl& x) const {
  const auto is_it = [&x](const Tensor& each) { return Access::ref(each).get() == &x; };
  return std::ranges::find_if(stand_ins_, is_it) - stand_ins_.begin();
}

void Session::defer(LeafGradients gradients) {
  for (const auto& [leaf, gradient] : gradients) {
    const std::size_t index = argument_index(impl(leaf));
    if (index == arguments_.size() || arguments_[index].is_leaf()) continue;
    replay::refuse_if_recording("backward", "reaches an argument that has a graph of its own",
                                "pass its detach(), or compute it inside the function");
  }
  LeafGradients now;
  LeafGradients& later = outcome.passes.emplace_back();
  for (LeafGradient& each : gradients)
    (touched_index_.contains(&impl(each.leaf)) ? now : later).push_back(std::move(each));
  accumulate_gradients(std::move(now));
}

void Session::touch_gradient(TensorImpl& leaf, bool is_read) {
  if (!touched_index_.try_emplace(&leaf, touched_.size()).second) return;
  const Tensor handle = Access::wrap(Ref<TensorImpl>(&leaf));
  const std::size_t index = argument_index(leaf);
  TensorImpl& owner = index < arguments_.size() ? impl(arguments_[index]) : leaf;
  if (is_read && owner.grad && (!owner.grad->unique() || owner.grad->tracked())) {
    recorder_->give_up("reads a gradient that something else holds too");
  }
  leaf.hooks = owner.hooks;
  leaf.grad = is_read ? owner.grad : Ref<TensorImpl>();
  const Tensor first = Access::wrap(leaf.grad);
  Touched& touched = touched_.emplace_back(Touched{handle, is_read, first, Recording::Form(first)});
  if (leaf.grad) touched.form.buffer = recorder_->add_argument(leaf.grad->array);
  // The passes so far can wait no longer.
  for (LeafGradients& pass : outcome.passes) {
    const auto found = std::ranges::find_if(pass, [&](const LeafGradient& each) { return each.leaf.is_same(handle); });
    if (found == pass.end()) continue;
    LeafGradients due(std::make_move_iterator(found), std::make_move_iterator(found + 1));
    pass.erase(found);
    accumulate_gradients(std::move(due));
  }
}

void Session::note_setting(Setting::Cell& cell) {
  if (settings_.try_emplace(&cell, cell.value).second) recording_.settings_.emplace_back(&cell, cell.value);
}

void Session::note_rebinding(const Tensor& handle, const Tensor& other) {
  Storage& old = *array(handle).storage;
  const Place place = place_of(handle, recorder_->frame());
  if (!recorder_->is_argument(array(handle)) && place != Place::inner) {
    rebound_.emplace_back(old, old.capture.recordings);
    assigns_to_capture_ = assigns_to_capture_ || place == Place::outer;
  }
  for (const Tensor* x : {&handle, &other}) {
    const bool is_view = x->defined() && argument_index(impl(*x)) == arguments_.size();
    if (is_view && recorder_->is_argument(array(*x))) assigned_.try_emplace(&impl(*x), *x);
  }
}

std::size_t Session::leaf_index(const Tensor& leaf) {
  const auto [entry, is_new] = leaf_index_.try_emplace(&impl(leaf), recording_.leaves_.size());
  if (is_new) {
    Recording::Leaf& added = recording_.leaves_.emplace_back(Recording::Leaf{argument_index(impl(leaf))});
    if (added.argument == arguments_.size()) {
      added.captured.emplace(impl(leaf), impl(leaf).recordings);
      recorder_->use_of(array(leaf));  // so that a conversion is noticed
    }
  }
  return entry->second;
}

Recording::Made Session::hand_out(Tensor& x) {
  if (!x.defined()) return {};
  if (!recorder_->is_made_here(array(x)) || !impl(x).unique()) {
    recorder_->give_up("shares a gradient with another tensor");
    return {};
  }
  if (impl(x).view.base) x = x.detach();
  const replay::Use use = recorder_->add_result(array(x));
  const auto [entry, is_new] = handed_out_.try_emplace(array(x).storage.get(), recording_.blocks_.size(), 0);
  if (is_new) recording_.blocks_.emplace_back(use.buffer, recorder_->trace.buffers[use.buffer].bytes);
  ++entry->second.second;
  return {recorder_->trace.layout(use), entry->second.first, use.offset};
}

void Session::note_gradients() {
  // A leaf that the function made, and has dropped, has no use for its gradient.
  std::unordered_map<const TensorImpl*, std::int32_t> held_here;
  for (const LeafGradients& pass : outcome.passes) {
    for (const LeafGradient& each : pass) ++held_here[&impl(each.leaf)];
  }
  std::erase_if(held_here, [](const auto& entry) { return entry.first->owners() > entry.second; });
  for (LeafGradients& pass : outcome.passes) {
    std::erase_if(pass, [&](const LeafGradient& each) { return held_here.contains(&impl(each.leaf)); });
    auto& recorded = recording_.passes_.emplace_back();
    for (auto& [leaf, gradient] : pass) {
      recorded.emplace_back(leaf_index(leaf), hand_out(gradient));
      leaf = recording_.leaves_[recorded.back().first].in(arguments_);
    }
  }
  for (auto& [leaf, is_read, first_gradient, form] : std::exchange(touched_, {})) {
    if (impl(leaf).unique()) continue;
    Recording::Leaf& recorded = recording_.leaves_[leaf_index(leaf)];
    if (is_read) recorded.first_gradient = form;
    Tensor last = Access::wrap(std::move(impl(leaf).grad));
    const bool is_kept = is_read && last.defined() == first_gradient.defined() &&
                         (!last.defined() || same_elements(array(last), array(first_gradient)));
    if (!is_kept) recorded.last_gradient = hand_out(last);
    const Tensor owner = recorded.in(arguments_);
    impl(owner).grad = Access::ref(last);
    if (!is_kept) outcome.assigned.push_back({owner, last});
  }
}

void Session::check_nothing_escapes() {
  const auto is_shared = [](const auto& entry) { return entry.first->owners() > entry.second.second; };
  if (recorder_->blocks_alive() > std::ssize(handed_out_) || std::ranges::any_of(handed_out_, is_shared)) {
    recorder_->give_up("keeps a tensor that it has computed; return it, or copy_ it into a tensor that exists");
  }
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (!arguments_[i].defined()) continue;
    if (!impl(stand_ins_[i]).unique() || other_owners(arguments_[i]) > owners_[i])
      recorder_->give_up(keeps_an_argument);
  }
  if (assigns_to_capture_) recorder_->give_up("assigns to a captured handle; copy_ into its tensor");
}

void Session::release_assigned() {
  // In rounds, as one may hold another.
  while (std::erase_if(assigned_, [](const auto& entry) { return entry.first->unique(); }) > 0) continue;
  // The session itself holds leaves, and their gradients.
  const auto is_expected = [this](const auto& entry) {
    return entry.first->is_variable || std::ranges::any_of(touched_, [&](const Touched& each) {
             return each.first_gradient.defined() && array(each.first_gradient).tag == entry.first->array.tag;
           });
  };
  if (!std::ranges::all_of(std::exchange(assigned_, {}), is_expected)) recorder_->give_up(keeps_an_argument);
}

void Session::note_conditions() {
  const replay::Trace& trace = recording_.trace_ = std::move(recorder_->trace);
  const auto is_written = [&](replay::Id buffer) { return buffer != replay::none && trace.buffers[buffer].writes > 0; };
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    Recording::Form& form = recording_.arguments_[i];
    form.is_written = is_written(form.buffer);
    form.ends_requiring_grad = form.layout && impl(stand_ins_[i]).is_variable;
    if (form.ends_requiring_grad != form.requires_grad) arguments_[i].requires_grad_(form.ends_requiring_grad);
    recording_.writes_outside_ |= form.is_written;
  }
  for (Recording::Leaf& leaf : recording_.leaves_) {
    if (!leaf.first_gradient && !leaf.last_gradient) continue;
    // These count as written, so that a call in which the leaf is there twice, or its gradient, is not replayed.
    if (leaf.first_gradient) leaf.first_gradient->is_written = true;
    if (!leaf.captured) recording_.arguments_[leaf.argument].needs_own_memory = true;
    recording_.writes_outside_ = true;
  }
  stand_ins_.clear();
  for (replay::Capture& capture : recorder_->captures) {
    const CaptureState& state = capture.storage->capture;
    const bool written = is_written(capture.buffer);
    recording_.writes_outside_ |= written;
    recording_.captures_.push_back({std::move(capture), state.replacements, state.leaves, written});
  }
  // A module that is gone was a local of the function's.
  std::erase_if(recording_.settings_, [](const auto& entry) { return entry.first->value == Setting::Cell::gone; });
  for (const auto& [cell, value] : recording_.settings_) {
    if (cell->value != value) recorder_->give_up("changes the mode of a module");
  }
}

}  // namespace xgrad::detail
