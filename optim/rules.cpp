#include <xgrad/optim/optim.hpp>

// The loops of the built-in rules, compiled once for everyone.

namespace xgrad::optim::detail {

template const RuleTable& rule_table<SGDRule>();
template const RuleTable& rule_table<AdamRule>();
template const RuleTable& rule_table<AdamWRule>();
template const RuleTable& rule_table<AdamWeightDecayXRule>();
template const RuleTable& rule_table<AdadeltaRule>();
template const RuleTable& rule_table<AdagradRule>();
template const RuleTable& rule_table<AdamaxRule>();
template const RuleTable& rule_table<ASGDRule>();
template const RuleTable& rule_table<NAdamRule>();
template const RuleTable& rule_table<RAdamRule>();
template const RuleTable& rule_table<RMSpropRule>();
template const RuleTable& rule_table<RpropRule>();
template const RuleTable& rule_table<YogiRule>();
template const RuleTable& rule_table<DiffGradRule>();
template const RuleTable& rule_table<LionRule>();
template const RuleTable& rule_table<AdaBeliefRule>();
template const RuleTable& rule_table<AdEMAMixRule>();
template const RuleTable& rule_table<ScheduleFreeAdamWRule>();

}  // namespace xgrad::optim::detail
