#pragma once

#include <functional>
#include <optional>
#include <xgrad/tensor/kernels/replay/trace.hpp>

namespace xgrad::detail::replay {

/// A run of steps on single elements of one floating-point dtype, as a list of operations on numbered slots. Arithmetic
/// is done in place, and all else by the same loops as for long rows, so the bits are the same.
class ScalarTape {
 public:
  /// The dtype of the tape that could hold the step, if any could.
  static std::optional<DType> dtype_for(const Trace& trace, const Step& step);

  /// `is_private(buffer)` says whether no other step uses a buffer, which then needs no memory. The elements of the
  /// others are added to `outside`.
  ScalarTape(const Trace& trace, std::span<const Id> steps, const std::function<bool(Id)>& is_private,
             std::vector<Use>& outside);

  /// Where each of `outside` is now. Fill it before each run.
  std::vector<std::byte*> addresses;
  void run();

 private:
  enum class Code : std::uint8_t { multiply_add, div, other, copy, load, store };
  struct Operation {
    Code code;
    Op op;
    /// Slots, but for the `in[0]` of a load and the `out` of a store, which number the addresses.
    Id out;
    std::array<Id, 4> in;
  };

  /// Slot i passes input i in from outside, and slot 0 the result out. Constants follow those four.
  enum FixedSlot : Id { one = 4, minus_one, minus_zero, first_free };

  static Operation operation_for(const Step& step, Id out, const std::array<Id, 4>& in);
  template <class T>
  void run_as(T* slots) const;

  std::vector<Operation> operations_;
  /// Numbers and inputs keep their slots for good. The others are reused.
  Array slots_;
};

}  // namespace xgrad::detail::replay
