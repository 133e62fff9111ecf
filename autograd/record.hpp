#pragma once

#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

namespace detail {
class Engine;
}

/// What an op's backward formula is given. Inputs and saved tensors are numbered as they were passed to `record`.
class Backward {
 public:
  /// The gradient with respect to the op's output. It may be a broadcast view: do not write into it.
  const Tensor& grad() const { return grad_; }
  /// A saved tensor. It is an error if it has been written to since.
  Tensor saved(std::size_t index) const;
  /// Whether anything asks for the gradient of an input.
  bool needs(std::size_t input) const;
  /// Adds to an input's gradient. It is summed over broadcast dimensions and converted to the input's dtype.
  void give(std::size_t input, Tensor gradient);

 private:
  friend class detail::Engine;
  Backward(detail::Engine& engine, detail::Node& node, Tensor grad)
      : engine_(engine), node_(node), grad_(std::move(grad)) {}

  detail::Engine& engine_;
  detail::Node& node_;
  Tensor grad_;
};

namespace detail {

template <class Formula>
struct FormulaNode final : Node {
  explicit FormulaNode(Formula&& from) : formula(std::move(from)) {}
  void backward(Backward& pass) override { formula(pass); }
  Formula formula;
};

bool should_record(const char* name, const Tensor& output, TensorList inputs);
void attach(Ref<Node> node, const char* name, Tensor& output, TensorList inputs, TensorList saved);

}  // namespace detail

/// Makes `output` a differentiable function of `inputs`. Every op, built in or a user's, ends with this call:
///
///     Tensor y = ...;  // computed in any way
///     record("cube", y, {x}, {x}, [](Backward& pass) { pass.give(0, 3 * pass.saved(0).square() * pass.grad()); });
///
/// `name` must be a string literal. Tensors that `formula` reads go in `saved`, which may hold `output`; a tensor that
/// it captures instead is not checked for changes. A formula written with xgrad's ops has higher derivatives too.
/// Nothing is recorded if gradients are off or no input requires one.
template <std::invocable<Backward&> Formula>
void record(const char* name, Tensor& output, TensorList inputs, TensorList saved, Formula formula) {
  if (detail::should_record(name, output, inputs)) {
    detail::attach(detail::Ref<detail::FormulaNode<Formula>>::make(std::move(formula)), name, output, inputs, saved);
  }
}

}  // namespace xgrad
