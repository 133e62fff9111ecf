#include <xgrad/autograd/derivatives.hpp>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/access.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// A function evaluated at a variable of its own, so that other uses of `x` inside it count as constants.
class Evaluation {
 public:
  Evaluation(const char* op, const std::function<Tensor(const Tensor&)>& function, const Tensor& x, bool create_graph)
      : op_(op), create_graph_(create_graph) {
    if (!is_floating_point(array(op, x).dtype)) fail("{}: the input must be floating-point, but is {}", op, x.dtype());
    point_ = create_graph && x.requires_grad() ? x.clone() : x.detach().requires_grad_();
    output_ = function(point_);
    if (!output_.defined()) fail("{}: the function returned an undefined tensor", op);
  }

  const Tensor& output() const { return output_; }
  Tensor result() const { return create_graph_ ? output_ : output_.detach(); }

  /// The gradient of a one-element output, recorded.
  Tensor gradient() const {
    if (output_.numel() != 1) fail("{}: the output must have one element, but has shape {}", op_, output_.shape());
    return pull_back(output_, ones_like(output_), /*recorded=*/true);
  }

  Tensor product(const Tensor& y, const Tensor& v) const {
    if (array(op_, v).shape != y.shape()) fail("{}: v must have shape {}, but has {}", op_, y.shape(), v.shape());
    return pull_back(y, v.to(y.dtype()), create_graph_);
  }

  Tensor jacobian_of(const Tensor& y) const {
    Shape shape = y.shape();
    for (const std::int64_t size : point_.shape()) shape.push_back(size);
    if (y.numel() == 0) return zeros(shape, {.dtype = point_.dtype()});
    std::vector<Tensor> rows;
    for (std::int64_t row = 0; row < y.numel(); ++row) {
      const Tensor unit = zeros_like(y);
      unit.flatten()[row].fill_(1);
      rows.push_back(product(y, unit).flatten());
    }
    return stack(rows).reshape(shape);
  }

 private:
  Tensor pull_back(const Tensor& y, const Tensor& v, bool recorded) const {
    if (!y.requires_grad()) return zeros_like(point_);
    return grad(y, {point_},
                {.grad_outputs = {v}, .retain_graph = true, .create_graph = recorded, .materialize_grads = true})[0];
  }

  const EnableGradGuard recording_;
  const char* op_;
  bool create_graph_;
  Tensor point_;
  Tensor output_;
};

}  // namespace

Tensor jacobian(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                const DerivativeOptions& options) {
  const Evaluation at("jacobian", function, x, options.create_graph);
  return at.jacobian_of(at.output());
}

Tensor hessian(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
               const DerivativeOptions& options) {
  const Evaluation at("hessian", function, x, options.create_graph);
  return at.jacobian_of(at.gradient());
}

OutputAndProduct vjp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options) {
  const Evaluation at("vjp", function, x, options.create_graph);
  return {at.result(), at.product(at.output(), v)};
}

OutputAndProduct hvp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options) {
  const Evaluation at("hvp", function, x, options.create_graph);
  // The Hessian is symmetric, so the product from the left serves.
  return {at.result(), at.product(at.gradient(), v)};
}

}  // namespace xgrad
