#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/gradcheck.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/random.hpp>

namespace xgrad {

using namespace detail;

namespace {

Shape coordinates_of(std::int64_t element, const Shape& shape) {
  Shape coordinates = shape;
  for (std::int64_t d = shape.size() - 1; d >= 0; element /= shape[d--]) coordinates[d] = element % shape[d];
  return coordinates;
}

/// Moves one element of a tensor for a scope, unseen by the version check.
class Nudge {
 public:
  Nudge(const Tensor& x, std::int64_t element, double by) : place_(x.data_ptr<double>()) {
    const Shape coordinates = coordinates_of(element, x.shape());
    for (std::int64_t d = 0; d < x.dim(); ++d) place_ += coordinates[d] * x.stride(d);
    original_ = std::exchange(*place_, *place_ + by);
  }
  Nudge(const Nudge&) = delete;
  Nudge& operator=(const Nudge&) = delete;
  ~Nudge() { *place_ = original_; }

 private:
  double* place_;
  double original_;
};

/// The inputs that require a gradient.
std::vector<Tensor> variables_among(const char* op, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> variables;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !inputs[i].requires_grad()) continue;
    if (inputs[i].dtype() != float64) {
      fail("{}: finite differences need float64, but input {} is {}", op, i, inputs[i].dtype());
    }
    check_writable(op, array(inputs[i]));
    variables.push_back(inputs[i]);
  }
  if (variables.empty()) fail("{}: none of the {} inputs requires a gradient", op, inputs.size());
  return variables;
}

/// The gradients with respect to all `variables`, end to end.
Tensor flat_gradient(const Tensor& output, const Tensor& weights, const std::vector<Tensor>& variables,
                     bool create_graph) {
  std::vector<Tensor> parts;
  if (output.requires_grad()) {
    parts = grad(
        output, variables,
        {.grad_outputs = {weights}, .retain_graph = true, .create_graph = create_graph, .materialize_grads = true});
  } else {
    for (const Tensor& variable : variables) parts.push_back(zeros_like(variable));
  }
  for (Tensor& part : parts) part = part.flatten();
  return cat(parts);
}

bool compare(const char* op, const TensorFunction& function, const std::vector<Tensor>& inputs,
             const GradcheckOptions& options) {
  if (!(options.eps > 0)) fail("{}: eps must be positive, but is {}", op, options.eps);
  const std::vector<Tensor> variables = variables_among(op, inputs);
  const Tensor output = function(inputs);
  std::vector<std::vector<double>> analytical;
  for (std::int64_t row = 0; row < array(op, output).numel; ++row) {
    const Tensor unit = zeros_like(output);
    unit.flatten()[row].fill_(1);
    analytical.push_back(flat_gradient(output, unit, variables, /*create_graph=*/false).to_vector<double>());
  }

  std::size_t column = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !inputs[i].requires_grad()) continue;
    for (std::int64_t element = 0; element < inputs[i].numel(); ++element, ++column) {
      const auto evaluate = [&](double by) {
        const Nudge nudge(inputs[i], element, by);
        const Tensor nearby = function(inputs);
        if (nearby.shape() != output.shape()) {
          fail("{}: the output's shape changed from {} to {} near the input", op, output.shape(), nearby.shape());
        }
        return nearby.to_vector<double>();
      };
      const std::vector<double> above = evaluate(options.eps);
      const std::vector<double> below = evaluate(-options.eps);
      for (std::int64_t row = 0; row < output.numel(); ++row) {
        // An output that is infinite on both sides, such as a masked logit, is constant.
        const double numerical = above[row] == below[row] ? 0 : (above[row] - below[row]) / (2 * options.eps);
        const double gap = std::abs(analytical[row][column] - numerical);
        if (std::isfinite(gap) && gap <= options.atol + options.rtol * std::abs(numerical)) continue;
        if (!options.raise_exception) return false;
        fail("{}: the derivative of output element {} by element {} of input {} is {}, but finite differences give {}",
             op, coordinates_of(row, output.shape()), coordinates_of(element, inputs[i].shape()), i,
             analytical[row][column], numerical);
      }
    }
  }
  return true;
}

}  // namespace

bool gradcheck(const TensorFunction& function, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  const EnableGradGuard recording;
  return compare("gradcheck", function, inputs, options);
}

bool gradgradcheck(const TensorFunction& function, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  const EnableGradGuard recording;
  const std::vector<Tensor> variables = variables_among("gradgradcheck", inputs);
  const Shape shape = array("gradgradcheck", function(inputs)).shape;
  // The backward pass is itself a function, of the inputs and of the output's gradient, which becomes the last input.
  std::vector<Tensor> extended = inputs;
  extended.push_back(randn(shape, {.generator = Generator(), .dtype = float64, .requires_grad = true}));
  const auto backward_pass = [&](const std::vector<Tensor>& /*the same handles*/) {
    const Tensor output = function(inputs);
    return flat_gradient(output, extended.back().to(output.dtype()), variables, /*create_graph=*/true);
  };
  return compare("gradgradcheck", backward_pass, extended, options);
}

}  // namespace xgrad
