#pragma once

#include <xgrad/autograd/derivatives.hpp>
#include <xgrad/autograd/grad_mode.hpp>

namespace xgrad::detail {

/// A function evaluated at a variable of its own, so that other uses of `x` inside it count as constants. It gives the
/// derivatives of `y`, which is the output or is computed from it.
class Evaluation {
 public:
  Evaluation(const char* op, const std::function<Tensor(const Tensor&)>& function, const Tensor& x, bool create_graph);

  const Tensor& output() const { return output_; }
  /// The output as the caller gets it.
  Tensor result() const { return create_graph_ ? output_ : output_.detach(); }
  /// The gradient of a one-element output, recorded.
  Tensor gradient() const;

  /// `v` times the Jacobian.
  Tensor pull_back(const Tensor& y, const Tensor& v) const;
  /// The function from `v` to the Jacobian times `v`.
  std::function<Tensor(const Tensor&)> push_forward(const Tensor& y) const;
  /// The whole Jacobian, by columns if `forward`, or else by rows.
  Tensor jacobian(const Tensor& y, bool forward) const;

 private:
  const EnableGradGuard recording_;
  const char* op_;
  bool create_graph_;
  Tensor point_;
  Tensor output_;
};

/// The flattened results of a linear `map` on each unit vector of the shape and dtype of `like`, stacked along `dim`.
/// `like` must not be empty.
Tensor matrix_of(const std::function<Tensor(const Tensor&)>& map, const Tensor& like, std::int64_t dim);

/// Whether this thread is recording a backward pass in order to transpose it.
inline thread_local constinit bool is_transposing = false;
/// For a gradient that the formula of `op` has given outside the graph in such a pass: throws unless it is zero.
void check_transposable(const char* op, const Tensor& gradient);

}  // namespace xgrad::detail
