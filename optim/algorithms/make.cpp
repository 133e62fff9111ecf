#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/built_in.hpp>
#include <xgrad/optim/internal/core.hpp>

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

#define XGRAD_MAKER(Name) {#Name, make_one<Name>},
constexpr auto makers = std::to_array<Maker>({XGRAD_OPTIMIZERS(XGRAD_MAKER, XGRAD_MAKER)});

const Maker& maker_of(std::string_view name) {
  name = detail::name_inside_sam(name).value_or(name);
  for (const Maker& maker : makers) {
    if (detail::same_name(name, maker.name)) return maker;
  }
  detail::fail("make: there is no optimizer '{}'; the optimizers are {}, and SAM(any of them)", name,
               detail::listed(names()));
}

/// Lets SAM's options be set by name, with the usual checks. The rate is only there because every set has one.
struct SamDescription {
  static constexpr const char* name = "SAM";
  struct Options : SAMOptions {
    double lr = 0;
  };
  static Fields fields(Options& o) { return {{"rho", o.rho, non_negative}, {"adaptive", o.adaptive}}; }
};

std::unique_ptr<Optimizer> make_sam(std::string_view inner, const Params& params, const Settings& settings) {
  OptionSet own = OptionSet::of<SamDescription>({});
  Settings rest;
  for (const Setting& setting : settings) {
    setting.name == "rho" || setting.name == "adaptive" ? own.set(setting.name, setting.value)
                                                        : rest.push_back(setting);
  }
  return std::make_unique<SAM>(make(inner, params, rest), own.as<SamDescription::Options>());
}

}  // namespace

std::optional<std::string_view> detail::name_inside_sam(std::string_view name) {
  const std::size_t bracket = name.find('(');
  if (!same_name(name.substr(0, bracket), "SAM")) return std::nullopt;
  if (bracket == std::string_view::npos) return "SGD";
  if (!name.ends_with(')')) return std::nullopt;
  return name.substr(bracket + 1, name.size() - bracket - 2);
}

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(makers.size());
  for (const Maker& maker : makers) all.emplace_back(maker.name);
  return all;
}

OptionSet default_options(std::string_view name) { return maker_of(name).make({empty({0})}, nullptr)->defaults(); }

std::unique_ptr<Optimizer> make(std::string_view name, const Params& params, const Settings& settings) {
  if (const auto inner = detail::name_inside_sam(name)) return make_sam(*inner, params, settings);
  OptionSet options = default_options(name);
  options.set(settings);
  return maker_of(name).make(params, &options);
}

}  // namespace xgrad::optim
