#include <algorithm>
#include <cstring>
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

// The tape is written from its end: a value gets its slot at its last use, and gives it up where it is made.
ScalarTape::ScalarTape(const Trace& trace, std::span<const Id> steps, const std::function<bool(Id)>& is_private,
                       std::vector<Use>& outside) {
  std::unordered_map<Id, Id> slot_of_buffer;
  std::unordered_map<Size, Id> slot_of_number;
  std::vector<Id> free_slots;
  // Slot i passes input i in from outside, and slot 0 the result out.
  Id slot_count = 4;
  const auto slot_of = [&](const Use& use) {
    if (use.is_number()) {
      const auto [entry, is_new] = slot_of_number.try_emplace(use.offset, slot_count);
      slot_count += is_new ? 1 : 0;
      return entry->second;
    }
    if (!trace.is_whole(use) || trace.buffers[use.buffer].writes != 1 || !is_private(use.buffer)) return none;
    if (free_slots.empty()) free_slots.push_back(slot_count++);
    const auto [entry, is_new] = slot_of_buffer.try_emplace(use.buffer, free_slots.back());
    if (is_new) free_slots.pop_back();
    return entry->second;
  };
  const auto address_of = [&](const Use& use) {
    outside.push_back(use);
    return static_cast<Id>(outside.size() - 1);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile `std::views::reverse`
  for (auto index = steps.rbegin(); index != steps.rend(); ++index) {
    const Step& step = trace.steps[*index];
    constexpr std::array arithmetic{Op::add, Op::sub, Op::mul, Op::div};
    const auto code = static_cast<Code>(std::ranges::find(arithmetic, step.op) - arithmetic.begin());
    Operation operation{step.kind == Step::Kind::copy ? Code::copy : code, step.op, slot_of(step.uses[0]), {}};
    if (operation.out == none) {
      operations_.push_back({Code::store, {}, address_of(step.uses[0]), {operation.out = 0}});
    } else {
      free_slots.push_back(operation.out);
      slot_of_buffer.erase(step.uses[0].buffer);
    }
    const std::size_t at = operations_.size();
    operations_.push_back(operation);
    for (Id i = 0; i < step.inputs().size(); ++i) {
      const Id slot = slot_of(step.inputs()[i]);
      operations_[at].in[i] = slot == none ? i : slot;
      if (slot == none) operations_.push_back({Code::load, {}, i, {address_of(step.inputs()[i])}});
    }
  }
  std::ranges::reverse(operations_);
  addresses.resize(outside.size());
  slots_ = Array({slot_count}, trace.layout(trace.steps[steps[0]].uses[0]).dtype);
  const Size bytes = element_size(slots_.dtype);
  for (const auto& [bits, slot] : slot_of_number) std::memcpy(slots_.data + slot * bytes, &bits, bytes);
}

template <class T>
void ScalarTape::run_as(T* slots) const {
  const auto& rows = elementwise_loops.of<T>();
  for (const auto& [code, op, out, in] : operations_) {
    switch (code) {
      case Code::add: slots[out] = slots[in[0]] + slots[in[1]]; break;
      case Code::sub: slots[out] = slots[in[0]] - slots[in[1]]; break;
      case Code::mul: slots[out] = slots[in[0]] * slots[in[1]]; break;
      case Code::div: slots[out] = slots[in[0]] / slots[in[1]]; break;
      case Code::copy: slots[out] = slots[in[0]]; break;
      case Code::load: slots[out] = *reinterpret_cast<const T*>(addresses[in[0]]); break;
      case Code::store: *reinterpret_cast<T*>(addresses[out]) = slots[in[0]]; break;
      case Code::other: {
        const std::array<const T*, 4> inputs{slots + in[0], slots + in[1], slots + in[2], slots + in[3]};
        rows[op](slots + out, inputs.data(), 0, 1);
      }
    }
  }
}

void ScalarTape::run() { slots_.dtype == float32 ? run_as(slots_.as<float>()) : run_as(slots_.as<double>()); }

}  // namespace xgrad::detail::replay
