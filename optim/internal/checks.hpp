#pragma once

#include <xgrad/optim/options.hpp>
#include <xgrad/tensor/internal/fail.hpp>

// Checks of options and of saved state, with errors that name what was wrong.

namespace xgrad::optim::detail {

/// A copy of a saved floating-point tensor of this shape. `key` is its place in the state dict.
Tensor loaded_tensor(const State& saved, const std::string& key, const Shape& shape, DType dtype);
/// A saved number that is finite, and one that is whole and not negative.
double loaded_real(const State& saved, const std::string& key);
std::int64_t loaded_count(const State& saved, const std::string& key);
/// Throws if the state dict says that it is another optimizer's.
void check_saved_name(const State& state, const std::string& name);

/// Whether two names are the same but for letter case, hyphens, underscores and spaces.
bool same_name(std::string_view a, std::string_view b);

/// "a, b, c"
template <class Names>
std::string listed(const Names& names) {
  std::string text;
  for (const auto& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

/// Throws unless the value is in the range: "StepLR: gamma must be in (0, inf), but is -1".
void check_range(std::string_view owner, std::string_view name, double value, const Range& range);
/// The position of `value` among the choices, or an error that lists them.
std::size_t choice_of(std::string_view owner, std::string_view name, std::string_view value,
                      std::initializer_list<std::string_view> choices);

}  // namespace xgrad::optim::detail
