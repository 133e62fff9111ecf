#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::optim {

StateLayout::StateLayout() : buffers(4) {}

StateLayout::StateLayout(std::initializer_list<Buffer> list) : buffers(list) {
  if (buffers.size() < 4) buffers.resize(4);
}

std::size_t StateLayout::add(const Buffer& buffer) {
  std::size_t position = buffers.size();
  while (position > 0 && buffers[position - 1].name == nullptr) --position;
  if (position == buffers.size()) buffers.emplace_back();
  buffers[position] = buffer;
  return position;
}

namespace detail {

Shape shape_of(const Buffer& buffer, const Tensor& param) {
  Shape shape = buffer.shape.value_or(param.shape());
  if (buffer.reduced_dim == 0) return shape;
  if (buffer.reduced_dim < -shape.size() || buffer.reduced_dim >= shape.size()) {
    fail("StateLayout: '{}' has reduced_dim {}, which the shape {} lacks", buffer.name, buffer.reduced_dim, shape);
  }
  shape[buffer.reduced_dim] = 1;
  return shape;
}

bool must_restart(const ParamState& state, const StateLayout& layout, const Tensor& param) {
  if (!layout.restarts_as_one) return false;
  for (std::size_t i = 0; i < std::max(layout.buffers.size(), state.buffers.size()); ++i) {
    const bool needed = i < layout.buffers.size() && is_needed(layout.buffers[i]);
    const bool present = i < state.buffers.size() && state.buffers[i].defined();
    if (needed != present || (needed && state.buffers[i].shape() != shape_of(layout.buffers[i], param))) return true;
  }
  return false;
}

std::uint64_t rounding_key(const ParamGroup& group, std::size_t index, std::uint64_t pass) {
  const DType dtype = group.params()[index].dtype();
  if (!*options_of(group).stochastic_rounding || dtype == compute_type(dtype)) return 0;
  // The output function of SplitMix64, after which neighbouring counts have nothing in common.
  std::uint64_t key = ((index << 40U) + 2 * states_of(group)[index].rounding_step + pass + 1) * 0x9E3779B97F4A7C15U;
  key = (key ^ (key >> 30U)) * 0xBF58476D1CE4E5B9U;
  key = (key ^ (key >> 27U)) * 0x94D049BB133111EBU;
  return key ^ (key >> 31U);
}

ParamState fitted(ParamState state, const StateLayout& layout, bool master_weights, const Tensor& param) {
  const DType dtype = compute_type(param.dtype());
  if (must_restart(state, layout, param)) state.buffers.clear();
  state.buffers.resize(std::max<std::size_t>(layout.buffers.size(), std::tuple_size_v<BufferList>));
  state.buffers.addresses.assign(state.buffers.size(), nullptr);
  bool kept = false;
  bool made = false;
  for (std::size_t i = 0; i < layout.buffers.size(); ++i) {
    Tensor& buffer = state.buffers[i];
    if (buffer.defined() && buffer.dtype() != dtype) buffer = copy_as(buffer, dtype);
    if (!is_needed(layout.buffers[i])) continue;
    const Shape shape = shape_of(layout.buffers[i], param);
    if (buffer.defined() && buffer.shape() == shape) {
      kept = true;
    } else {
      made = true;
      buffer = full(shape, layout.buffers[i].initial, {.dtype = dtype});
    }
    state.buffers.addresses[i] = array(buffer).data;
  }
  // The count is that of the buffers' steps, so it restarts when all of them are new.
  if (made && !kept) state.step = 0;

  if (dtype == param.dtype() || !master_weights) {
    state.master = Tensor();
  } else if (!state.master.defined()) {
    state.master = copy_as(param, dtype);
  }
  return state;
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

void store_weight(const Tensor& param, const ParamState& state, const Array& values) {
  if (state.master.defined()) copy(array(state.master), values);
  const Output target(array(param));
  if (values.data != target->data) copy(target, values);
}

void check_distinct(const Optimizer& optimizer, const std::vector<Tensor>& params) {
  std::unordered_set<const void*> starts;
  for (const Tensor& param : params) {
    if (param.numel() > 0 && may_be_aliased(array(param)) && !starts.insert(array(param).data).second) {
      fail("{}: two parameters share their memory, so one's update would be lost; give it one of them",
           optimizer.name());
    }
  }
}

}  // namespace detail
}  // namespace xgrad::optim
