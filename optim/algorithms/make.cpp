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
