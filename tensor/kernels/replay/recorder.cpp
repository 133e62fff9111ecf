#include <algorithm>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>
#include <xgrad/tensor/kernels/index.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::detail::replay {
namespace {

Size bytes_spanned(const Array& x) { return x.numel == 0 ? 0 : span(x.shape, x.strides) * element_size(x.dtype); }

/// A number as `kernels::apply` reads it.
Use number_in_lanes(DType lanes, Scalar value) {
  const double real = value.real();
  const std::int64_t integer = value.integer();
  return is_floating_point(lanes) ? number(lanes, &real, float64) : number(lanes, &integer, int64);
}

}  // namespace

Trace::Trace() : layouts(8), generators{default_generator()} {
  for (std::size_t i = 0; i < layouts.size(); ++i) layouts[i].dtype = static_cast<DType>(i);
}

Extent::Extent(const Array& x) : storage(x.storage.get()), begin(x.data), end(x.data + bytes_spanned(x)) {}

Array Extent::bytes() const {
  Array first;
  first.storage = Ref<Storage>(storage);
  first.data = begin;
  first.dtype = uint8;
  return {first, {end - begin}, {1}};
}

Array without_memory(const Array& x) { return place_in(no_array, 0, x); }

Array place_in(const Array& block, Size offset, const Array& layout) {
  Array x = layout;
  x.storage = block.storage;
  x.data = block.data + offset;
  x.tag = 0;
  return x;
}

Use number(DType dtype, const void* value, DType from) {
  Use use{none, static_cast<Id>(dtype)};
  convert(&use.offset, dtype, 1, value, from, 1, 1);
  return use;
}

void refuse_if_recording(const char* op, const char* what, const char* advice) {
  if (recorder == nullptr) return;
  recorder->give_up(message("calls {}", op));  // in case it catches the error
  throw CompileError(message("compile: {} {}, which a replay cannot do; {}", op, what, advice));
}

Recorder::Recorder(const void* frame) : frame_(reinterpret_cast<std::uintptr_t>(frame)) {
  static constinit std::atomic<std::uint32_t> last{0};
  first_tag_ = last += 0x9e3779b9U;
}

void Recorder::note_new(Array& made) {
  const Id buffer = trace.add_buffer(Buffer::Kind::temporary, made.numel * element_size(made.dtype));
  tagged_.push_back({made.storage.get(), made.data, buffer});
  made.tag = first_tag_ + tagged_.size() - 1;
  made.storage->recording = token_;
}

Id Recorder::add_argument(Array& argument) {
  const Id buffer = trace.add_buffer(Buffer::Kind::external, bytes_spanned(argument));
  trace.buffers[buffer].varies = true;
  tagged_.push_back({argument.storage.get(), argument.data, buffer});
  argument.tag = first_tag_ + tagged_.size() - 1;
  return buffer;
}

Id Recorder::tagged_index(const Array& x) const {
  const Id index = x.tag - first_tag_;
  return index < tagged_.size() && tagged_[index].storage == x.storage.get() ? index : none;
}

std::optional<Buffer::Kind> Recorder::kind_of(const Array& x) const {
  const Id index = tagged_index(x);
  if (index == none) return {};
  const Buffer::Kind kind = trace.buffers[tagged_[index].buffer].kind;
  return kind == Buffer::Kind::result ? Buffer::Kind::temporary : kind;
}

Id Recorder::layout_of(const Array& x) {
  auto hash = static_cast<std::size_t>(x.dtype);
  if (x.dim() == 0) return hash;
  for (Size dim = 0; dim < x.dim(); ++dim) hash = (hash * 1000003 + x.shape[dim]) * 1000003 + x.strides[dim];
  for (auto [each, end] = layouts_by_hash_.equal_range(hash); each != end; ++each) {
    const Array& known = trace.layouts[each->second];
    if (known.dtype == x.dtype && known.shape == x.shape && known.strides == x.strides) return each->second;
  }
  trace.layouts.push_back(without_memory(x));
  return layouts_by_hash_.emplace(hash, trace.layouts.size() - 1)->second;
}

Use Recorder::use_of(const Array& x) {
  if (const Id index = tagged_index(x); index != none) {
    const Use use{tagged_[index].buffer, layout_of(x), x.data - tagged_[index].begin};
    if (use.offset < 0 || use.offset + bytes_spanned(x) > trace.buffers[use.buffer].bytes) {
      give_up("reaches outside an argument's own elements");
    }
    return use;
  }
  const auto [entry, is_new] = capture_of_.try_emplace(x.storage.get(), captures.size());
  if (is_new) {
    CaptureState& state = x.storage->capture;
    if (frame_ < state.frame) state.frame = frame_;
    const Id buffer = trace.add_buffer(Buffer::Kind::external, 0);
    trace.buffers[buffer].varies = true;
    captures.push_back({{*x.storage, state.recordings}, buffer, Extent(x), x.storage->version()});
  }
  Capture& capture = captures[entry->second];
  capture.extent.begin = std::min(capture.extent.begin, x.data);
  capture.extent.end = std::max(capture.extent.end, x.data + bytes_spanned(x));
  capture.version = x.storage->version();
  // Until `finish` knows where the buffer begins, the offset is an address.
  return {capture.buffer, layout_of(x), reinterpret_cast<Size>(x.data)};
}

Use Recorder::read(const Array& x) {
  const Use use = use_of(x);
  if (is_made_here(x) && x.numel > 0 && trace.buffers[use.buffer].writes == 0) {
    give_up("uses a tensor whose elements no op has written, such as one from a file or from empty()");
  }
  return use;
}

Use Recorder::add_result(const Array& x) {
  const Use use = read(x);
  trace.buffers[use.buffer].kind = Buffer::Kind::result;
  return use;
}

void Recorder::add(Step step, std::span<const Array* const> outputs, std::span<const Use> inputs) {
  const auto varies = [this](const Use& use) { return !use.is_number() && trace.buffers[use.buffer].varies; };
  const bool is_opaque = step.kind == Step::Kind::opaque;
  if (!is_opaque && outputs[0]->numel == 0) return;
  step.caller = running_op;
  step.outputs = outputs.size();
  step.uses.reserve(outputs.size() + inputs.size());
  for (const Array* x : outputs) {
    Use& use = step.uses.emplace_back(use_of(*x));
    const Buffer old = trace.buffers[use.buffer];
    if (!is_opaque && old.kind == Buffer::Kind::temporary && old.writes > 0 && trace.is_whole(use)) {
      use.buffer = tagged_[tagged_index(*x)].buffer = trace.add_buffer(old.kind, old.bytes);
    }
  }
  step.uses.insert(step.uses.end(), inputs.begin(), inputs.end());
  const bool is_varying = (is_opaque && !step.call->generators.empty()) || std::ranges::any_of(step.uses, varies);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Buffer& buffer = trace.buffers[step.uses[i].buffer];
    ++buffer.writes;
    buffer.varies = is_varying;
  }
  trace.steps.push_back(std::move(step));
}

/// Adds a call of one of the few kernels that the planner understands, or returns false.
bool Recorder::add_known(const KernelCall& call) {
  const auto add_copy = [&](const Use& from) { add({Step::Kind::copy}, call.outputs, {&from, 1}); };
  if (const auto* arguments = kernels::apply.arguments_in(call)) {
    const auto& [op, dtype, out, in] = *arguments;
    const DType lanes = lane_type(dtype, in);
    PoolVector<Use> inputs;
    for (const Argument& x : in)
      inputs.push_back(x.array != nullptr ? read(*x.array) : number_in_lanes(lanes, x.number));
    const bool may_divide_by_zero = !is_floating_point(lanes) && (op == Op::floor_divide || op == Op::remainder);
    add({.kind = Step::Kind::map, .op = op, .lanes = lanes, .has_effects = may_divide_by_zero}, call.outputs, inputs);
  } else if (kernels::accumulate.arguments_in(call) != nullptr && !overlaps_itself(*call.outputs[0])) {
    const Array& total = *call.outputs[0];
    const DType lanes = lane_type(total.dtype, {total, *call.inputs[0]});
    add({.kind = Step::Kind::map, .op = Op::add, .lanes = lanes}, call.outputs,
        std::array{read(total), read(*call.inputs[0])});
  } else if (kernels::copy.arguments_in(call) != nullptr) {
    add_copy(read(*call.inputs[0]));
  } else if (const auto* filled = kernels::fill.arguments_in(call)) {
    const auto& [out, value] = *filled;
    Use from{none, static_cast<Id>(out->dtype)};
    store_number(&from.offset, out->dtype, value);
    add_copy(from);
  } else if (const auto* reduced = kernels::reduce.arguments_in(call)) {
    const Use from = read(*call.inputs[0]);
    add({.kind = Step::Kind::reduce, .reducer = std::get<0>(*reduced)}, call.outputs, {&from, 1});
  } else if (const auto* copied_in = kernels::from_host.arguments_in(call)) {
    const auto& [out, values, dtype] = *copied_in;
    recorder = nullptr;  // the constant is not one of the function's arrays
    const Array constant(out->shape, out->dtype);
    convert(constant.data, constant.dtype, 1, values, dtype, 1, constant.numel);
    trace.constants.emplace_back(trace.add_buffer(Buffer::Kind::external, bytes_spanned(constant)), constant);
    add_copy({trace.constants.back().first, layout_of(constant)});
  } else if (kernels::to_host.arguments_in(call) != nullptr) {
    if (!trace.buffers[read(*call.inputs[0]).buffer].varies) return true;
    refuse_if_recording(running_op, "reads the values of a tensor on the host",
                        "return the tensor and read it outside, choose with where() or index_select(), and keep shapes "
                        "that depend on data out of the function");
  } else {
    return false;
  }
  return true;
}

void Recorder::add_opaque(const KernelCall& call) {
  Step step{.kind = Step::Kind::opaque, .call = std::make_unique<OpaqueCall>(OpaqueCall{call.name, call.keep(call)})};
  if (!step.call->kept) return give_up(message("calls {}, whose kernel {} cannot be replayed", running_op, call.name));
  for (const Generator* generator : call.generators) {
    step.call->generators.push_back(generator == default_generator_ ? 0 : trace.generators.size());
    if (generator != default_generator_) trace.generators.push_back(*generator);
  }
  step.has_effects = call.outputs.empty() || !call.generators.empty() || call.kernel == &kernels::locate;
  if (const auto* arguments = kernels::product.arguments_in(call)) step.call->product = std::get<4>(*arguments);
  if (kernels::batched_product.arguments_in(call) != nullptr && call.outputs[0]->dim() == 2)
    step.call->product.emplace();
  PoolVector<Use> inputs;
  for (const Array* x : call.inputs) inputs.push_back(read(*x));
  add(std::move(step), call.outputs, inputs);
}

void Recorder::before(const KernelCall& call) {
  if (!add_known(call)) add_opaque(call);
  exceptions_ = std::uncaught_exceptions();
  recorder = nullptr;
}

void Recorder::after(const KernelCall& call) noexcept {
  recorder = this;
  // If the function catches it, it has taken a branch that depends on data.
  if (std::uncaught_exceptions() > exceptions_) give_up("catches an error that depends on its data");
  for (const Array* x : call.outputs) {
    if (tagged_index(*x) == none) use_of(*x);  // notes the version
  }
}

void Recorder::give_up(const std::string& reason) {
  if (reason_.empty()) reason_ = reason;
}

void Recorder::finish() {
  std::vector<Size> begins(trace.buffers.size());
  for (const Capture& capture : captures) {
    begins[capture.buffer] = reinterpret_cast<Size>(capture.extent.begin);
    trace.buffers[capture.buffer].bytes = capture.extent.end - capture.extent.begin;
    if (capture.storage->version() != capture.version) give_up("writes into a tensor by other means than an op");
  }
  for (Step& step : trace.steps) {
    for (Use& use : step.uses) use.offset -= use.is_number() ? 0 : begins[use.buffer];
  }
}

}  // namespace xgrad::detail::replay
