#include <algorithm>
#include <xgrad/autograd/internal/recording.hpp>
#include <xgrad/autograd/internal/second_pass.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {

std::array<int, 3> Recording::modes() {
  return {is_grad_enabled() ? 1 : 0, static_cast<int>(get_default_dtype()), SecondPass::is_running() ? 1 : 0};
}

Recording::Form::Form(const Tensor& x) {
  if (!x.defined()) return;
  layout = replay::without_memory(array(x));
  requires_grad = x.requires_grad();
  is_leaf = x.is_leaf();
}

const char* Recording::Form::difference(const Tensor& x) const {
  if (!layout || !x.defined())
    return layout.has_value() == x.defined() ? nullptr : "an argument was undefined, or defined";
  const Array& given = array(x);
  if (given.shape != layout->shape) return "an argument had another shape";
  if (given.dtype != layout->dtype) return "an argument had another dtype";
  if (given.strides != layout->strides) return "an argument had other strides";
  return x.requires_grad() == requires_grad && x.is_leaf() == is_leaf ? nullptr : "an argument's requires_grad changed";
}

Tensor Recording::Leaf::in(const Tensors& arguments) const {
  return captured ? Access::wrap(Ref<TensorImpl>(&**captured)) : arguments[argument];
}

const char* Recording::expiry() const {
  constexpr const char* replaced = "a captured tensor was converted, replaced or destroyed";
  for (const Captured& each : captures_) {
    if (each.memory.storage.is_abandoned() || each.memory.storage->capture.replacements != each.replacements)
      return replaced;
  }
  for (const Leaf& leaf : leaves_) {
    if (leaf.captured && leaf.captured->is_abandoned()) return replaced;
  }
  for (const auto& [cell, value] : settings_) {
    if (cell->value == Setting::Cell::gone) return "a module or an optimizer was changed or replaced";
  }
  return nullptr;
}

const char* Recording::obstacle(const Tensors& arguments) const {
  if (arguments.size() != arguments_.size()) return "the number of arguments changed";
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const char* difference = arguments_[i].difference(arguments[i])) return difference;
  }
  if (const auto now = modes(); now != modes_) {
    if (now[0] != modes_[0]) return "the grad mode changed";
    return now[1] != modes_[1] ? "the default dtype changed" : "SAM's second pass began, or ended";
  }
  for (const auto& [cell, value] : settings_) {
    if (cell->value != value) return "a module's mode changed";
  }
  for (const Captured& each : captures_) {
    if (each.memory.storage->capture.leaves != each.leaves) return "a captured tensor's requires_grad changed";
  }
  for (const Leaf& leaf : leaves_) {
    if (leaf.first_gradient && leaf.first_gradient->difference(leaf.in(arguments).grad()) != nullptr) {
      return "a gradient that the function reads was absent, or present";
    }
  }
  return nullptr;
}

template <class Visit>
void Recording::for_each_external(const Tensors& arguments, const Visit& visit) const {
  const auto visit_form = [&](const Form& form, const Tensor& x) {
    if (form.layout) visit(form.buffer, replay::Extent(array(x)), form.is_written, form.needs_own_memory);
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) visit_form(arguments_[i], arguments[i]);
  for (const Leaf& leaf : leaves_) {
    if (leaf.first_gradient) visit_form(*leaf.first_gradient, leaf.in(arguments).grad());
  }
  for (const Captured& each : captures_) visit(each.memory.buffer, each.memory.extent, each.is_written, false);
}

bool Recording::has_conflict(const Tensors& arguments) const {
  if (!writes_outside_) return false;
  PoolVector<std::pair<replay::Extent, bool>> extents;
  bool conflicts = false;
  for_each_external(arguments, [&](Id /*buffer*/, const replay::Extent& extent, bool is_written, bool stands_alone) {
    conflicts = conflicts || (is_written && extent.storage->read_only != ReadOnly::no);
    if (extent.begin != extent.end) extents.emplace_back(extent, is_written || stands_alone);
  });
  std::ranges::sort(extents, {}, [](const auto& entry) { return entry.first.begin; });
  const std::byte* end_of_any = nullptr;
  const std::byte* end_of_written = nullptr;
  for (const auto& [extent, is_written] : extents) {
    conflicts = conflicts || std::less()(extent.begin, is_written ? end_of_any : end_of_written);
    end_of_any = std::max<const std::byte*>(end_of_any, extent.end);
    if (is_written) end_of_written = std::max<const std::byte*>(end_of_written, extent.end);
  }
  return conflicts;
}

std::vector<Array> Recording::written_memory(const Tensors& arguments) const {
  std::vector<Array> memory;
  for_each_external(arguments, [&](Id /*buffer*/, const replay::Extent& extent, bool is_written, bool /*alone*/) {
    if (is_written) memory.push_back(extent.bytes());
  });
  return memory;
}

const replay::Program& Recording::plan(bool keeps_bits) {
  if (!program_) program_ = std::make_unique<replay::Program>(std::move(trace_), keeps_bits);
  return *program_;
}

Outcome Recording::replay(const Tensors& arguments) {
  for_each_external(arguments, [this](Id buffer, const replay::Extent& extent, bool is_written, bool /*alone*/) {
    program_->bind(buffer, extent.begin);
    if (is_written) const Output counted(extent.bytes());
  });
  PoolVector<Array> blocks;
  blocks.reserve(blocks_.size());
  for (const auto& [buffer, bytes] : blocks_)
    program_->bind(buffer, replay::Extent(blocks.emplace_back(Shape{bytes}, uint8)).begin);
  program_->run();
  ++replays;

  const auto tensor_of = [&](const Made& made) {
    return made.layout ? make_tensor(replay::place_in(blocks[made.block], made.offset, *made.layout)) : Tensor();
  };
  Outcome outcome;
  for (const Made& result : results_) outcome.results.push_back(tensor_of(result));
  for (const Leaf& leaf : leaves_) {
    if (leaf.last_gradient) outcome.assigned.push_back({leaf.in(arguments), tensor_of(*leaf.last_gradient)});
  }
  for (const auto& pass : passes_) {
    LeafGradients& gradients = outcome.passes.emplace_back();
    gradients.reserve(pass.size());
    for (const auto& [leaf, made] : pass) gradients.push_back({leaves_[leaf].in(arguments), tensor_of(made)});
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Form& form = arguments_[i];
    if (form.ends_requiring_grad != form.requires_grad) arguments[i].requires_grad_(form.ends_requiring_grad);
  }
  return outcome;
}

std::string Recording::signature() const {
  std::string text;
  for (const Form& form : arguments_) {
    text += text.empty() ? "" : ", ";
    text += form.layout ? message("{}{}", form.layout->dtype, form.layout->shape) : "undefined";
  }
  return message("({}){}", text, modes_[0] != 0 ? "" : " without gradients");
}

}  // namespace xgrad::detail
