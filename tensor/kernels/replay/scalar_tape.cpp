#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>
#include <xgrad/tensor/kernels/replay/scalar_tape.hpp>
#include <xgrad/tensor/kernels/simd/elementwise.hpp>

namespace xgrad::detail::replay {

std::optional<DType> ScalarTape::dtype_for(const Trace& trace, const Step& step) {
  const DType dtype = trace.layout(step.uses[0]).dtype;
  const auto suits = [&](const Use& use) { return trace.layout(use).numel == 1 && trace.layout(use).dtype == dtype; };
  const bool computes_in_it = step.kind == Step::Kind::copy || (step.kind == Step::Kind::map && step.lanes == dtype);
  return dtype >= float32 && computes_in_it && std::ranges::all_of(step.uses, suits) ? std::optional(dtype)
                                                                                     : std::nullopt;
}

// Sums, differences and products are all `a * b + c`, with constants that change no bit. So the tape does not branch
// between them, and a mispredicted branch would cost ten times the arithmetic.
ScalarTape::Operation ScalarTape::operation_for(const Step& step, Id out, const std::array<Id, 4>& in) {
  if (step.kind == Step::Kind::copy) return {Code::copy, {}, out, in};
  switch (step.op) {
    case Op::add: return {Code::multiply_add, {}, out, {in[0], one, in[1]}};
    case Op::sub: return {Code::multiply_add, {}, out, {in[1], minus_one, in[0]}};
    case Op::mul: return {Code::multiply_add, {}, out, {in[0], in[1], minus_zero}};
    case Op::neg: return {Code::multiply_add, {}, out, {in[0], minus_one, minus_zero}};
    case Op::add_product: return {Code::multiply_add, {}, out, {in[1], in[2], in[0]}};
    case Op::div: return {Code::div, {}, out, in};
    default: return {Code::other, step.op, out, in};
  }
}

// The tape is written from its end: a value gets its slot at its last use, and gives it up where it is made.
ScalarTape::ScalarTape(const Trace& trace, std::span<const Id> steps, const std::function<bool(Id)>& is_private,
                       std::vector<Use>& outside) {
  std::unordered_map<Id, Id> slot_of_buffer;
  std::unordered_map<Size, Id> slot_of_number;
  std::vector<Id> free_slots;
  Id slot_count = first_free;
  const auto address_of = [&](const Use& use) {
    outside.push_back(use);
    return static_cast<Id>(outside.size() - 1);
  };
  // What the tape only reads is loaded once, at its start.
  std::vector<Id> written(steps.size());
  std::ranges::transform(steps, written.begin(), [&](Id index) { return trace.steps[index].uses[0].buffer; });
  std::ranges::sort(written);
  std::map<std::pair<Id, Size>, Id> slot_of_input;
  std::vector<Operation> first_loads;
  const auto slot_of = [&](const Use& use) {
    if (use.is_number()) {
      const auto [entry, is_new] = slot_of_number.try_emplace(use.offset, slot_count);
      slot_count += is_new ? 1 : 0;
      return entry->second;
    }
    if (!std::ranges::binary_search(written, use.buffer)) {
      const auto [entry, is_new] = slot_of_input.try_emplace({use.buffer, use.offset}, slot_count);
      if (is_new) first_loads.push_back({Code::load, {}, slot_count++, {address_of(use)}});
      return entry->second;
    }
    if (!trace.is_whole(use) || trace.buffers[use.buffer].writes != 1 || !is_private(use.buffer)) return none;
    if (free_slots.empty()) free_slots.push_back(slot_count++);
    const auto [entry, is_new] = slot_of_buffer.try_emplace(use.buffer, free_slots.back());
    if (is_new) free_slots.pop_back();
    return entry->second;
  };
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile `std::views::reverse`
  for (auto index = steps.rbegin(); index != steps.rend(); ++index) {
    const Step& step = trace.steps[*index];
    Id out = slot_of(step.uses[0]);
    if (out == none) {
      operations_.push_back({Code::store, {}, address_of(step.uses[0]), {out = 0}});
    } else {
      free_slots.push_back(out);
      slot_of_buffer.erase(step.uses[0].buffer);
    }
    const std::size_t at = operations_.size();
    operations_.emplace_back();
    std::array<Id, 4> in{};
    for (Id i = 0; i < step.inputs().size(); ++i) {
      const Id slot = slot_of(step.inputs()[i]);
      in[i] = slot == none ? i : slot;
      if (slot == none) operations_.push_back({Code::load, {}, i, {address_of(step.inputs()[i])}});
    }
    operations_[at] = operation_for(step, out, in);
  }
  operations_.insert(operations_.end(), first_loads.begin(), first_loads.end());
  std::ranges::reverse(operations_);
  addresses.resize(outside.size());
  slots_ = Array({slot_count}, trace.layout(trace.steps[steps[0]].uses[0]).dtype);
  const Size bytes = element_size(slots_.dtype);
  for (const auto& [bits, slot] : slot_of_number) std::memcpy(slots_.data + slot * bytes, &bits, bytes);
}

template <class T>
void ScalarTape::run_as(T* slots) const {
  const auto& rows = elementwise_loops.of<T>();
  slots[one] = 1;
  slots[minus_one] = -1;
  slots[minus_zero] = -0.0;
  for (const auto& [code, op, out, in] : operations_) {
    if (code == Code::multiply_add) [[likely]] {
      slots[out] = slots[in[0]] * slots[in[1]] + slots[in[2]];
      continue;
    }
    switch (code) {
      case Code::div: slots[out] = slots[in[0]] / slots[in[1]]; break;
      case Code::copy: slots[out] = slots[in[0]]; break;
      case Code::load: slots[out] = *reinterpret_cast<const T*>(addresses[in[0]]); break;
      case Code::store: *reinterpret_cast<T*>(addresses[out]) = slots[in[0]]; break;
      default: {
        const std::array<const T*, 4> inputs{slots + in[0], slots + in[1], slots + in[2], slots + in[3]};
        rows[op](slots + out, inputs.data(), 0, 1);
      }
    }
  }
}

void ScalarTape::run() { slots_.dtype == float32 ? run_as(slots_.as<float>()) : run_as(slots_.as<double>()); }

}  // namespace xgrad::detail::replay
