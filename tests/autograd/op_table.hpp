#pragma once

#include "support/check.hpp"

namespace test {

/// One use of an op. reference/ops.py reads the two strings from op_table.cpp.
struct OpRow {
  /// The same computation in PyTorch, on the inputs `a`, `b` and `c`.
  std::string python;
  /// The inputs' shapes, such as "2x3 3". "()" is a scalar, and "each" an input of an elementwise op. Values lie in
  /// (-2, 2), after "+" in (0.2, 3), and after "~" in (-0.9, 0.9).
  std::string inputs;
  xg::Tensor (*function)(const xg::Tensor& a, const xg::Tensor& b, const xg::Tensor& c);

  xg::Tensor operator()(std::vector<xg::Tensor> arguments) const {
    arguments.resize(3);
    return function(arguments[0], arguments[1], arguments[2]);
  }
};

extern const std::vector<OpRow> op_table;

}  // namespace test
