#!/usr/bin/env bash
# Checks that the compiler $1, with the headers in $2, inlines a user's rule into its loops at plain -O2. A rule in an
# unnamed namespace is the hard case. If it fails, the results are still right, but each instruction is a call.
set -euo pipefail

assembly=$("$1" -std=c++20 -O2 -I "$2" -S -o - -x c++ - <<'END'
#include <xgrad/optim/elementwise.hpp>

using namespace xgrad::optim;

namespace {
struct Bounded {
  static constexpr const char* name = "Bounded";
  struct Options { double lr = 0.01; };
  static Fields fields(Options& o) { return {{"lr", o.lr}}; }
  static StateLayout state(const Options&) { return {{"velocity"}}; }

  double lr, beta = 0.9;
  Bounded(const Options& o, std::int64_t) : lr(o.lr) {}
  template <class P>
#if defined(__clang__)
  [[gnu::always_inline]]  // as docs/optimizers.md asks
#endif
  P helper(const P& a, const P& b) const { return max(a * lr, b * beta) * select(a > b, lr, beta); }
  template <class P>
  void update(P& p, P g, P& velocity) const { velocity = helper(velocity, g); p -= lr * velocity; }
};
}

void step(const Params& params) { Elementwise<Bounded>(params).step(); }
END
)

grep -q RuleLoop <<<"$assembly"
if grep -E '(Avx2|Avx512|Baseline)[0-9]+(broadcast|settle|less)' <<<"$assembly"; then exit 1; fi
