// Forward mode needs no formulas of its own. A backward pass computes `u -> Jᵀ u`, which is linear in `u`. So a second
// backward pass, through the recorded first one and with respect to `u`, computes its transpose `v -> J v`.

#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/internal/evaluation.hpp>
#include <xgrad/tensor/kernels/distributions.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// `v` times the Jacobian of `y` by `x`.
Tensor product(const char* op, const Tensor& y, const Tensor& x, const Tensor& v, bool recorded) {
  if (array(op, v).shape != y.shape()) fail("{}: v must have shape {}, but has {}", op, y.shape(), v.shape());
  if (!y.requires_grad()) return zeros_like(x);
  const GradOptions options{
      .grad_outputs = {v.to(y.dtype())}, .retain_graph = true, .create_graph = recorded, .materialize_grads = true};
  return grad(y, {x}, options)[0];
}

bool is_forward(const char* op, const DerivativeOptions& options) {
  if (options.strategy != "forward-mode" && options.strategy != "reverse-mode") {
    fail("{}: strategy must be forward-mode or reverse-mode, but is '{}'", op, options.strategy);
  }
  return options.strategy == "forward-mode";
}

struct Transposing {
  ~Transposing() { is_transposing = outer; }
  bool outer = std::exchange(is_transposing, true);
};

}  // namespace

void detail::check_transposable(const char* op, const Tensor& gradient) {
  kernels::refuse_saying(array(gradient != 0), array(gradient),
                         message("{}: forward mode needs a backward formula that is written with xgrad's ops, but this "
                                 "one computes its gradient outside the graph; use reverse mode",
                                 op));
}

Tensor detail::matrix_of(const std::function<Tensor(const Tensor&)>& map, const Tensor& like, std::int64_t dim) {
  std::vector<Tensor> images(like.numel());
  for (std::int64_t i = 0; i < like.numel(); ++i) {
    const Tensor unit = zeros_like(like);
    unit.flatten()[i].fill_(1);
    images[i] = map(unit).flatten();
  }
  return stack(images, dim);
}

Evaluation::Evaluation(const char* op, const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                       bool create_graph)
    : op_(op), create_graph_(create_graph) {
  if (!is_floating_point(array(op, x).dtype)) fail("{}: the input must be floating-point, but is {}", op, x.dtype());
  point_ = create_graph && x.requires_grad() ? x.clone() : x.detach().requires_grad_();
  output_ = function(point_);
  if (!output_.defined()) fail("{}: the function returned an undefined tensor", op);
}

Tensor Evaluation::gradient() const {
  if (output_.numel() != 1) fail("{}: the output must have one element, but has shape {}", op_, output_.shape());
  return product(op_, output_, point_, ones_like(output_), /*recorded=*/true);
}

Tensor Evaluation::pull_back(const Tensor& y, const Tensor& v) const {
  return product(op_, y, point_, v, create_graph_);
}

std::function<Tensor(const Tensor&)> Evaluation::push_forward(const Tensor& y) const {
  // Any values will do but zeros, which would hide a formula that cannot be transposed. As a clone it is later than
  // the function's own graph, which the second pass then need not search.
  const Tensor u = ones_like(y, {.requires_grad = y.requires_grad()}).clone();
  const Transposing transposing;
  const Tensor pulled = product(op_, y, point_, u, /*recorded=*/true);
  return
      [op = op_, recorded = create_graph_, pulled, u](const Tensor& v) { return product(op, pulled, u, v, recorded); };
}

Tensor Evaluation::jacobian(const Tensor& y, bool forward) const {
  Shape shape = y.shape();
  for (const std::int64_t size : point_.shape()) shape.push_back(size);
  if (shape.numel() == 0) return zeros(shape, {.dtype = point_.dtype()});
  if (forward) return matrix_of(push_forward(y), point_, 1).to(point_.dtype()).reshape(shape);
  return matrix_of([&](const Tensor& v) { return pull_back(y, v); }, y, 0).reshape(shape);
}

Tensor jacobian(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                const DerivativeOptions& options) {
  const bool forward = is_forward("jacobian", options);
  const Evaluation at("jacobian", function, x, options.create_graph);
  return at.jacobian(at.output(), forward);
}

Tensor hessian(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
               const DerivativeOptions& options) {
  const bool forward = is_forward("hessian", options);
  const Evaluation at("hessian", function, x, options.create_graph);
  return at.jacobian(at.gradient(), forward);
}

OutputAndProduct vjp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options) {
  const Evaluation at("vjp", function, x, options.create_graph);
  return {at.result(), at.pull_back(at.output(), v)};
}

OutputAndProduct jvp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options) {
  const Evaluation at("jvp", function, x, options.create_graph);
  return {at.result(), at.push_forward(at.output())(v)};
}

OutputAndProduct hvp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options) {
  const Evaluation at("hvp", function, x, options.create_graph);
  // The Hessian is symmetric, so the product from the left serves.
  return {at.result(), at.pull_back(at.gradient(), v)};
}

}  // namespace xgrad
