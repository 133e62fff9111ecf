#pragma once

#include <cmath>
#include <new>
#include <xgrad/optim/caution.hpp>
#include <xgrad/optim/kernel.hpp>
#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// The numbers that a rule keeps for each parameter; see `StateLayout::scalars`. They start at 0.
using Scalars = std::array<double, 2>;

/// `1 - beta^step`, by which a moving average that started at 0 falls short.
inline double bias_correction(double beta, std::int64_t step) { return 1 - std::pow(beta, static_cast<double>(step)); }

namespace detail {

/// The four options that Adam's kin begin with, and then their own.
Fields adam_fields(auto& o, const Fields& more = {}) {
  Fields fields = {{"lr", o.lr, non_negative},
                   {"betas", o.betas, below_one},
                   {"eps", o.eps, non_negative},
                   {"weight_decay", o.weight_decay, non_negative}};
  for (const Field& field : more) fields.push_back(field);
  return fields;
}

/// What a rule does to the rows that a sparse gradient has not used, as its `unused_rows(options)` tells.
enum class UnusedRows : std::uint8_t {
  /// It updates them, as all rules do that have no such function.
  updated,
  /// A gradient of zero changes nothing, so the step may leave them out.
  unchanged,
  /// The step must leave them out, and also the rows of a dense gradient that are all zero.
  skipped
};

/// Room for one step's coefficients.
struct alignas(16) RuleStorage {
  std::array<std::byte, 256> bytes;
};

/// A rule without its type.
struct RuleTable {
  OptionSet (*describe)(const void* options);
  StateLayout (*layout)(const AnyOptions& options);
  /// Returns the rule if its caution is on, or else null.
  Cautious* (*prepare)(RuleStorage& rule, const AnyOptions& options, std::int64_t step, Scalars& scalars);
  RuleKernel (*kernel)(DType dtype, RulePass pass);
  UnusedRows (*unused_rows)(const AnyOptions& options);
};

/// A built-in rule declares a specialization of this, which keeps its loops out of users' files.
template <class Rule>
const RuleTable& rule_table() {
  static_assert(std::is_trivially_copyable_v<Rule> && sizeof(Rule) <= sizeof(RuleStorage),
                "a rule's members are up to 32 plain numbers");
  using Options = typename Rule::Options;
  using Typed = TypedOptions<Options>;
  static constexpr RuleTable table{
      [](const void* options) { return OptionSet::of<Rule>(*static_cast<const Options*>(options)); },
      [](const AnyOptions& options) { return Rule::state(static_cast<const Typed&>(options).values); },
      [](RuleStorage& rule, const AnyOptions& any, std::int64_t step, [[maybe_unused]] Scalars& scalars) -> Cautious* {
        [[maybe_unused]] Rule* made = nullptr;
        const Options& options = static_cast<const Typed&>(any).values;
        if constexpr (std::is_constructible_v<Rule, const Options&, std::int64_t, Scalars&>) {
          made = new (&rule) Rule(options, step, scalars);
        } else {
          made = new (&rule) Rule(options, step);
        }
        if constexpr (std::derived_from<Rule, Cautious>) return made->caution_scale != 0 ? made : nullptr;
        return nullptr;
      },
      [](DType dtype, [[maybe_unused]] RulePass pass) {
        if constexpr (std::derived_from<Rule, Cautious>) {
          if (pass == RulePass::count) return kernel_for<Rule, RulePass::count>(dtype);
        }
        return kernel_for<Rule>(dtype);
      },
      []([[maybe_unused]] const AnyOptions& any) {
        if constexpr (requires { &Rule::unused_rows; }) return Rule::unused_rows(static_cast<const Typed&>(any).values);
        return UnusedRows::updated;
      }};
  return table;
}

/// Runs a rule over all parameters in one threaded pass.
class RuleDriver : public Optimizer {
 protected:
  RuleDriver(const Params& params, const RuleTable& table, const void* options);
  Tensor take_step(const Closure& closure) override;
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  /// The step itself. It returns false if it was skipped. `shared_step`, unless 0, replaces each parameter's count.
  bool run_rule(std::int64_t shared_step = 0);

 private:
  const RuleTable* table_;
};

}  // namespace detail

/// The optimizer of a rule that treats each element alone. It brings groups, checks, every float dtype, state dicts,
/// and one fused, vectorised, threaded pass over all parameters. A rule is a struct like this one:
///
///     struct Momentum {
///       static constexpr const char* name = "Momentum";
///       struct Options { double lr = 0.01, beta = 0.9; };
///       static Fields fields(Options& o) { return {{"lr", o.lr, non_negative}, {"beta", o.beta, below_one}}; }
///       static StateLayout state(const Options&) { return {{"velocity"}}; }
///
///       double lr, beta;  // the coefficients of one step; `step` counts from 1
///       Momentum(const Options& o, std::int64_t step) : lr(o.lr), beta(o.beta) {}
///
///       template <class P>
///       void update(P& p, P g, P& velocity) const { velocity = beta * velocity + g; p -= lr * velocity; }
///     };
///
/// `P` holds several elements. It has `+ - * /`, comparisons, `select(mask, a, b)`, `sqrt`, `cbrt`, `exp`, `abs`,
/// `sign`, `min`, `max` and `lerp`, all called without a namespace. The constructor may take `Scalars&` as a third
/// argument. The buffers have the parameter's shape; for others, see `Tensorwise`.
template <class Rule>
class Elementwise : public detail::RuleDriver {
 public:
  using Options = typename Rule::Options;

  explicit Elementwise(const Params& params, const Options& options = {})
      : RuleDriver(params, detail::rule_table<Rule>(), &options) {}
  Elementwise(std::initializer_list<Group> groups, const Options& options = {})
      : Elementwise(Params(groups), options) {}
};

}  // namespace xgrad::optim
