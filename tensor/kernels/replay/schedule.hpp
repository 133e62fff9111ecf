#pragma once

// Which steps run together. Fused steps share a number of *rows*: each one's work is cut into that many equal parts
// along its outermost dimension, and a few rows go through all the steps before the next few begin. So what one step
// writes is still in the cache when the next reads it, and threads take different rows without waiting for each other.

#include <optional>
#include <xgrad/tensor/kernels/cpu/loop.hpp>
#include <xgrad/tensor/kernels/replay/trace.hpp>

namespace xgrad::detail::replay {

/// The loops of a step, and how they can be cut into rows.
struct StepLoops {
  /// Nothing if only the step's own kernel can run it.
  static std::optional<StepLoops> of(const Trace& trace, const Step& step);

  /// The size of the outermost dimension. Any number of rows that divides it will do.
  Size most_rows() const { return loop.sizes[loop.rank - 1]; }
  /// Whether each row of a use lies within the same row of its buffer. Only then can rows be handled apart.
  bool stays_in_row(std::size_t use) const { return ((in_row >> use) & 1U) != 0; }
  /// Whether it combines the rows with each other.
  bool reduces_rows() const { return reduced == loop.rank - 1; }

  /// Over the step's uses, in their order.
  Loop loop;
  /// For a reduction or a product, the one dimension that it sums over.
  Size reduced = -1;
  /// Of the largest array that is cut into rows.
  Size elements = loop.count();
  unsigned in_row = 0;
};

/// Steps with little work, which run whole and one after another, and then one or more with much.
struct Group {
  std::vector<Id> small{};
  std::vector<Id> large{};
  /// The rows that the large steps share, or 0 if there is one that stays alone.
  Size rows = 0;
  /// The elements of the largest.
  Size elements = 0;
  /// The fewest rows that the matrices of a product among them have, or 0 if there is none.
  Size product_rows = 0;
};

/// The steps in an order that gives the same results. If `keeps_bits`, reductions and products are left to their
/// kernels, as fused ones add in another order.
std::vector<Group> schedule(const Trace& trace, bool keeps_bits);

}  // namespace xgrad::detail::replay
