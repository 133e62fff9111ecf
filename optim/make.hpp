#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// A built-in optimizer by its name, in any letter case: `make("Adam", params, {{"lr", 0.1}, {"amsgrad", true}})`.
std::unique_ptr<Optimizer> make(std::string_view name, const Params& params, const Settings& settings = {});

/// The names that `make` knows.
std::vector<std::string> names();

/// The options of a built-in optimizer, with their defaults.
OptionSet default_options(std::string_view name);

}  // namespace xgrad::optim
