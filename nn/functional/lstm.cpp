// An LSTM's whole sequence as one op. Samples do not depend on one another, so a thread takes its own through all
// steps.

#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/internal/fused.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/multiply.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// The op's inputs, and after them what else it saves.
enum Slot : std::uint8_t { x_in, h_in, c_in, w_ih_in, w_hh_in, bias_in, saved_gates, saved_cells, saved_states };

Tensor composite_lstm(const std::vector<Tensor>& in, bool reverse) {
  std::vector<Tensor> steps = nn::linear(in[x_in], in[w_ih_in], in[bias_in]).unbind(0);
  Tensor h = in[h_in];
  Tensor c = in[c_in];
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Tensor& step = steps[reverse ? steps.size() - 1 - i : i];
    const std::vector<Tensor> gate = (step + nn::linear(h, in[w_hh_in])).chunk(4, 1);
    c = sigmoid(gate[1]) * c + sigmoid(gate[0]) * tanh(gate[2]);
    step = h = sigmoid(gate[3]) * tanh(c);
  }
  steps.push_back(c);
  return stack(steps);
}

/// The memory of one walk. All its tensors are contiguous.
template <class T>
struct Walk {
  Tensor h, c;
  /// [L, N, 4H], [L, N, H] and [L + 1, N, H].
  Tensor gates, cells, states;
  bool reverse;
  Size length = gates.size(0), batch = gates.size(1), size = h.size(1);

  Size time(Size step) const { return reverse ? length - 1 - step : step; }
  /// One sample's row at a time. A tensor without times has them all at 0.
  T* at(const Tensor& x, Size when, Size sample) const {
    return array(x).template as<T>() + (when * batch + sample) * x.shape()[-1];
  }
  T* before(const Tensor& initial, const Tensor& later, Size step, Size sample) const {
    return step == 0 ? at(initial, 0, sample) : at(later, time(step - 1), sample);
  }
  /// With few samples each, the threads would all wait for the whole weight: they then share each product instead.
  void for_samples(const auto& body) const {
    parallel_for(batch, std::max<Size>(8, grain_for_products(length * size * size)), body);
  }

  /// `gates` come in with the input's part, and leave activated.
  void forward(const Tensor& w_hh) const {
    const RightFactor<T> weight(last_matrix<T>(array(w_hh)).t(), size, 4 * size, length * batch);
    for_samples([&](Size begin, Size end) {
      for (Size step = 0; step < length; ++step) {
        const Size now = time(step);
        T* const sums = at(gates, now, begin);
        weight.multiply(end - begin, {before(h, states, step, begin), size, 1}, sums, {sums, 4 * size, 1});
        for (Size i = begin; i < end; ++i) {
          elementwise_kernels.of<T>().lstm(at(states, now, i), at(cells, now, i), at(gates, now, i),
                                           before(c, cells, step, i), size);
        }
      }
      std::copy_n(at(cells, time(length - 1), begin), (end - begin) * size, at(states, length, begin));
    });
  }

  /// From the gradient `g` of `states`, those of the gates before their activations, of `h` and of `c`.
  std::array<Tensor, 3> backward(const Tensor& w_hh, const Tensor& g, bool needs_h) const {
    const RightFactor<T> weight(last_matrix<T>(array(w_hh)), 4 * size, size, length * batch);
    const Tensor d_gates = empty_like(gates);
    const Tensor d_h = g[time(length - 1)].clone();
    const Tensor d_c = g[length].clone();
    for_samples([&](Size begin, Size end) {
      for (Size step = length - 1; step >= 0; --step) {
        const Size now = time(step);
        for (Size i = begin; i < end; ++i) {
          elementwise_kernels.of<T>().lstm_backward(at(d_gates, now, i), at(d_c, 0, i), at(d_h, 0, i),
                                                    at(cells, now, i), at(gates, now, i), before(c, cells, step, i),
                                                    size);
        }
        if (step == 0 && !needs_h) break;
        weight.multiply(end - begin, {at(d_gates, now, begin), 4 * size, 1}, at(d_h, 0, begin),
                        {step > 0 ? at(g, time(step - 1), begin) : nullptr, size, 1});
      }
    });
    return {d_gates, d_h, d_c};
  }

  /// The gradient of `w_hh`: each step's gates by the hidden state before it.
  void add_weight_gradient(const Tensor& d_gates, const GradientTarget& target) const {
    T* const out = array(target.buffer).template as<T>();
    const auto add = [&](Size rows, const T* d, const T* earlier, bool accumulate) {
      multiply(Product<T>{4 * size, size, rows, {d, 1, 4 * size}, {earlier, size, 1}, out, size}.adding(accumulate));
    };
    add(batch, at(d_gates, time(0), 0), at(h, 0, 0), !target.fresh);
    add((length - 1) * batch, at(d_gates, reverse ? 0 : 1, 0), at(states, reverse ? 1 : 0, 0), true);
  }
};

template <class T>
void fused_lstm_backward(Backward& pass, bool reverse) {
  const Walk<T> walk{pass.saved(h_in),        pass.saved(c_in),         pass.saved(saved_gates),
                     pass.saved(saved_cells), pass.saved(saved_states), reverse};
  auto [d_gates, d_h, d_c] = walk.backward(pass.saved(w_hh_in), pass.grad().contiguous(), pass.needs(h_in));
  if (pass.needs(h_in)) pass.give(h_in, std::move(d_h));
  pass.give(c_in, std::move(d_c));
  if (pass.needs(w_hh_in)) walk.add_weight_gradient(d_gates, gradient_target(pass, w_hh_in));
  if (pass.needs(w_ih_in)) pass.give(w_ih_in, matmul(d_gates.flatten(0, 1).t(), pass.saved(x_in).flatten(0, 1)));
  if (pass.needs(bias_in)) pass.give(bias_in, d_gates);
  if (pass.needs(x_in)) pass.give(x_in, matmul(d_gates, pass.saved(w_ih_in)));
}

}  // namespace

Tensor lstm_sequence(const Tensor& x, const Tensor& h, const Tensor& c, const Tensor& w_ih, const Tensor& w_hh,
                     const Tensor& bias, bool reverse) {
  const DType dtype = common_floating_dtype("LSTM", x, {h, c, w_ih, w_hh, bias});
  if (!has_kernels(dtype) || !x.is_contiguous() || !h.is_contiguous() || !c.is_contiguous()) {
    const DType wide = compute_type(dtype);
    return lstm_sequence(x.to(wide).contiguous(), h.to(wide).contiguous(), c.to(wide).contiguous(), w_ih.to(wide),
                         w_hh.to(wide), converted(bias, wide), reverse)
        .to(dtype);
  }
  const OpScope scope("lstm");
  const Tensor gates = nn::linear(x.detach(), w_ih.detach(), bias.defined() ? bias.detach() : bias);
  const Tensor cells = make_tensor(Shape{x.size(0), h.size(0), h.size(1)}, dtype);
  Tensor states = make_tensor(Shape{x.size(0) + 1, h.size(0), h.size(1)}, dtype);
  visit_real(dtype, [&]<class T>() { Walk<T>{h, c, gates, cells, states, reverse}.forward(w_hh); });
  // A copy, so that the caller may write into the result.
  const Tensor kept = is_grad_enabled() && is_tracked(w_hh) ? states.clone() : no_tensor;
  record("lstm", states, {x, h, c, w_ih, w_hh, bias}, {x, h, c, w_ih, w_hh, bias, gates, cells, kept},
         [reverse](Backward& pass) {
           if (is_grad_enabled()) {
             return backward_through(pass, saved_gates, [&](const auto& in) { return composite_lstm(in, reverse); });
           }
           visit_real(pass.grad().dtype(), [&]<class T>() { fused_lstm_backward<T>(pass, reverse); });
         });
  return states;
}

}  // namespace xgrad::detail
