#pragma once

#include <algorithm>
#include <xgrad/optim/options.hpp>
#include <xgrad/tensor/internal/fail.hpp>

// Checks of options and of saved state, with errors that name what was wrong.

namespace xgrad::optim::detail {

/// A list of the tensors' snapshots.
State snapshots(const std::vector<Tensor>& tensors);
/// A copy of a saved floating-point tensor of this shape. `key` is its place in the state dict.
Tensor loaded_tensor(const State& saved, const std::string& key, const Shape& shape, DType dtype);
/// A saved number that is finite, and one that is whole and not negative.
double loaded_real(const State& saved, const std::string& key);
std::int64_t loaded_count(const State& saved, const std::string& key, std::int64_t most = std::int64_t{1} << 53);

/// Whether two names are the same but for letter case, hyphens, underscores and spaces.
bool same_name(std::string_view a, std::string_view b);

/// The optimizer inside "SAM(name)" or "SAM", in any letter case; nothing for any other name.
std::optional<std::string_view> name_inside_sam(std::string_view name);

/// "a, b, c"
template <class Names>
std::string listed(const Names& names) {
  std::string text;
  for (const auto& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

/// Throws unless the value is in the range: "StepLR: gamma must be in (0, inf), but is -1".
void check_range(std::string_view owner, std::string_view name, double value, const Range& range);
/// The member of `Enum` that has the position of `value` among the choices, or an error that lists them.
template <class Enum>
Enum choice_of(std::string_view owner, std::string_view name, std::string_view value,
               std::initializer_list<std::string_view> choices) {
  const auto* found = std::find(choices.begin(), choices.end(), value);
  if (found == choices.end()) fail("{}: {} must be one of {}, but is '{}'", owner, name, listed(choices), value);
  return static_cast<Enum>(found - choices.begin());
}

}  // namespace xgrad::optim::detail
