// The loops of the built-in rules, compiled once for everyone.

#include <xgrad/optim/internal/built_in.hpp>

namespace xgrad::optim::detail {
namespace {

/// Makes the loops local to this file. Their names would otherwise be a quarter of its size.
template <class Rule>
struct Local : Rule {
  using Rule::Rule;
};

}  // namespace

#define XGRAD_COMPILE(Name)                   \
  template <>                                 \
  const RuleTable& rule_table<Name##Rule>() { \
    return rule_table<Local<Name##Rule>>();   \
  }
#define XGRAD_SKIP(Name)
XGRAD_OPTIMIZERS(XGRAD_COMPILE, XGRAD_SKIP)

}  // namespace xgrad::optim::detail
