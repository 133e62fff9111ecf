#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// A built-in optimizer by its name, in any letter case: `make("Adam", params, {{"lr", 0.1}, {"amsgrad", true}})`.
/// "SAM(AdamW)" puts `SAM` around one, and "SAM" around SGD; the settings `rho` and `adaptive` are then SAM's.
std::unique_ptr<Optimizer> make(std::string_view name, const Params& params, const Settings& settings = {});

/// The names that `make` knows, but for those with SAM.
std::vector<std::string> names();

/// The options of a built-in optimizer, with their defaults. For a name with SAM, they are the inner one's.
OptionSet default_options(std::string_view name);

}  // namespace xgrad::optim
