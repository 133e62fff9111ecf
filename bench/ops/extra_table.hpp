#pragma once

#include "autograd/op_table.hpp"

namespace bench {

/// Uses of ops that the tests' tables cannot express at size. They are timed at the shapes that they give.
/// An input such as "500x8<100" holds integers below 100. op_rows.py reads the strings from extra_table.cpp.
extern const std::vector<test::OpRow> extra_table;

}  // namespace bench
