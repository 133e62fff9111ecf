// The loops of the built-in rules, compiled once for everyone.

#include <xgrad/optim/internal/built_in.hpp>

namespace xgrad::optim::detail {

#define XGRAD_COMPILE(Name) template const RuleTable& rule_table<Name##Rule>();
#define XGRAD_SKIP(Name)
XGRAD_OPTIMIZERS(XGRAD_COMPILE, XGRAD_SKIP)

}  // namespace xgrad::optim::detail
