#pragma once

#include <xgrad/nn/module.hpp>

// A model as a function of its parameters, for `jacobian`, the fitters and meta-learning.

namespace xgrad::nn {

/// The elements of all the tensors, one after another, in a new vector. Gradients flow through it.
Tensor parameters_to_vector(TensorList parameters);
/// Copies such a vector into the tensors, outside the graph. On an error none has changed.
void vector_to_parameters(const Tensor& vector, TensorList parameters);

}  // namespace xgrad::nn

namespace xgrad::detail {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// While it lives, other tensors stand in a module's places for parameters and buffers.
class Substitution {
 public:
  Substitution(nn::Module& module, const NamedTensors& values);
  Substitution(nn::Module& module, const Tensor& vector);
  template <class Map>
  requires requires(Map map) { map.begin()->second; }
  Substitution(nn::Module& module, const Map& map) : Substitution(module, NamedTensors(map.begin(), map.end())) {}
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution();

 private:
  struct Swap;
  std::vector<Swap> swaps_;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// Calls the module, or its `forward`, with `values` in the place of its own tensors, and then puts those back.
/// `values` is a list or a map of parameters and buffers by their dotted names, `{{"fc.weight", w}}`, or one vector
/// for all parameters, laid out as by `parameters_to_vector`. Gradients flow to `values`, and tied weights stay tied.
/// No other thread may use the module meanwhile.
template <std::derived_from<Module> Model, class Values = detail::NamedTensors, class... Args>
auto functional_call(Model& module, const Values& values, Args&&... args) {
  const detail::Substitution substitution(module, values);
  if constexpr (std::invocable<Model&, Args...>) {
    return module(std::forward<Args>(args)...);
  } else {
    return module.forward(std::forward<Args>(args)...);
  }
}

}  // namespace xgrad::nn
