#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/optim.hpp>

namespace xgrad::optim {
namespace {

struct Maker {
  const char* name;
  /// Without options, it has its defaults.
  std::unique_ptr<Optimizer> (*make)(const Params& params, const OptionSet* options);
};

template <class T>
std::unique_ptr<Optimizer> make_one(const Params& params, const OptionSet* options) {
  using Options = typename T::Options;
  return std::make_unique<T>(params, options != nullptr ? options->as<Options>() : Options{});
}

constexpr auto makers = std::to_array<Maker>({
    {"AdaBelief", make_one<AdaBelief>},
    {"Adadelta", make_one<Adadelta>},
    {"Adafactor", make_one<Adafactor>},
    {"Adagrad", make_one<Adagrad>},
    {"Adam", make_one<Adam>},
    {"Adamax", make_one<Adamax>},
    {"AdamW", make_one<AdamW>},
    {"AdamWeightDecayX", make_one<AdamWeightDecayX>},
    {"AdEMAMix", make_one<AdEMAMix>},
    {"ASGD", make_one<ASGD>},
    {"DiffGrad", make_one<DiffGrad>},
    {"LAMB", make_one<LAMB>},
    {"LBFGS", make_one<LBFGS>},
    {"Lion", make_one<Lion>},
    {"Muon", make_one<Muon>},
    {"NAdam", make_one<NAdam>},
    {"Prodigy", make_one<Prodigy>},
    {"RAdam", make_one<RAdam>},
    {"RMSprop", make_one<RMSprop>},
    {"Rprop", make_one<Rprop>},
    {"ScheduleFreeAdamW", make_one<ScheduleFreeAdamW>},
    {"SGD", make_one<SGD>},
    {"Yogi", make_one<Yogi>},
});

const Maker& maker_of(std::string_view name) {
  for (const Maker& maker : makers) {
    if (detail::same_name(name, maker.name)) return maker;
  }
  detail::fail("make: there is no optimizer '{}'; the optimizers are {}", name, detail::listed(names()));
}

}  // namespace

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(makers.size());
  for (const Maker& maker : makers) all.emplace_back(maker.name);
  return all;
}

OptionSet default_options(std::string_view name) { return maker_of(name).make({empty({0})}, nullptr)->defaults(); }

std::unique_ptr<Optimizer> make(std::string_view name, const Params& params, const Settings& settings) {
  OptionSet options = default_options(name);
  options.set(settings);
  return maker_of(name).make(params, &options);
}

}  // namespace xgrad::optim
