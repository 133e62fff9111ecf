#pragma once

#include <xgrad/optim/internal/checks.hpp>
#include <xgrad/train/recipe.hpp>

namespace xgrad::detail {

/// One field of a recipe.
struct RecipeField {
  const char* name;
  std::variant<std::string*, double*, std::int64_t*, bool*, std::optional<double>*, std::optional<std::int64_t>*,
               std::optional<bool>*>
      member;
  const char* meaning;
  optim::Range range = optim::non_negative;
  std::vector<std::string> choices{};
};

std::vector<RecipeField> fields_of(train::Recipe& recipe);

/// Throws if the field is out of its range, and gives a name its usual spelling.
void normalize(const RecipeField& field);

}  // namespace xgrad::detail
