#pragma once

#include <xgrad/autograd/factories.hpp>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/tensor/internal/fail.hpp>

// What the built-in layers share: checks of their arguments, initial weights, and the text of their settings.

namespace xgrad::detail {

/// Returns `value` if it is at least `least`.
std::int64_t at_least(const char* layer, const char* name, std::int64_t value, std::int64_t least);
/// Returns `value` if it is from `least` to `most`.
std::int64_t within(const char* layer, const char* name, std::int64_t value, std::int64_t least, std::int64_t most);
/// Returns `value` if it lies in [0, 1].
double probability(const char* layer, const char* name, double value);
/// Returns `eps` if it is finite and not negative.
double epsilon(const char* layer, double eps);
/// The dtype asked for, which must be a floating-point one, or else the default.
DType weight_dtype(const char* layer, std::optional<DType> dtype);

/// Draws a weight, and then its bias if that is defined, uniformly within `1 / sqrt(fan_in)` of 0.
void draw_weights(const Tensor& weight, const Tensor& bias);
/// A recurrent weight of [gates * H, ...], uniform within `1 / sqrt(H)` of 0. The shape is given as [gates, H, ...], so
/// that a size that overflows is refused.
Tensor draw_gates(const Shape& shape, DType dtype);

/// Registers data members of `owner` as its children.
inline void add_members(nn::Module& owner, std::initializer_list<std::pair<const char*, nn::Module&>> members) {
  for (const auto& [name, member] : members) ModuleTree::add_member(owner, name, member);
}

/// A value as Python prints it.
std::string python(bool value);
std::string python(double value);
std::string python(const std::optional<double>& value);
std::string python(const Shape& tuple);

}  // namespace xgrad::detail
