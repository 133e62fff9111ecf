#pragma once

// The tests in this folder use every public name of release 0.1, as a user's program would. They stand for the
// programs that must go on working: add to them, but change no line to make it compile. `./dev check api` lists the
// public names that they lack.

#include <xgrad/xgrad.hpp>

#include "support/files.hpp"

namespace io = xg::io;
namespace nn = xg::nn;
namespace optim = xg::optim;
namespace schedule = xg::schedule;
namespace train = xg::train;

inline void expect(const char* text, bool holds) {
  CAPTURE(text);
  CHECK(holds);
}

/// Cheaper to compile than Catch's own macros, of which there would be hundreds.
#define EXPECT(...) expect(#__VA_ARGS__, __VA_ARGS__)
#define SAME(a, b) expect(#a " is " #b, test::distance(a, b) < 1e-5)
