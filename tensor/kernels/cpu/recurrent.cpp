// Samples do not depend on one another, so a thread takes its own through all steps.

#include <algorithm>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/kernels/simd/recurrent.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// The order of a sequence's steps, and the rows of contiguous arrays of [L, N, size] or [N, size].
template <class T>
struct Timeline {
  Size length, batch, size;
  bool reverse;

  Size time(Size step) const { return reverse ? length - 1 - step : step; }
  T* at(const Array& x, Size when, Size sample) const { return x.as<T>() + (when * batch + sample) * x.shape[-1]; }
  /// The state that a step starts from.
  T* before(const Array& initial, const Array& later, Size step, Size sample) const {
    return step == 0 ? at(initial, 0, sample) : at(later, time(step - 1), sample);
  }
  /// With few samples each, the threads would all wait for the whole weight: they then share each product instead.
  void for_samples(const auto& body) const {
    parallel_for(batch, std::max<Size>(8, grain_for_products(length * size * size)), body);
  }
};

void run_lstm(Output states, Output cells, Output gates, const Array& h, const Array& c, const Array& w_hh,
              bool reverse) {
  const Size size = h.shape[1];
  visit_real(h.dtype, [&]<class T>() {
    const Timeline<T> t{gates->shape[0], h.shape[0], size, reverse};
    const RightFactor<T> weight(last_matrix<T>(w_hh).t(), size, 4 * size, t.length * t.batch);
    t.for_samples([&](Size begin, Size end) {
      for (Size step = 0; step < t.length; ++step) {
        const Size now = t.time(step);
        T* const sums = t.at(gates, now, begin);
        weight.multiply(end - begin, {t.before(h, states, step, begin), size, 1}, sums, {sums, 4 * size, 1});
        for (Size i = begin; i < end; ++i) {
          recurrent_loops.of<T>().lstm(t.at(states, now, i), t.at(cells, now, i), t.at(gates, now, i),
                                       t.before(c, cells, step, i), size);
        }
      }
      std::copy_n(t.at(cells, t.time(t.length - 1), begin), (end - begin) * size, t.at(states, t.length, begin));
    });
  });
}

void run_lstm_backward(Output d_gates, Output d_h, Output d_c, const Array& g, const Array& cells, const Array& gates,
                       const Array& c, const Array& w_hh, bool reverse) {
  const Size size = c.shape[1];
  visit_real(c.dtype, [&]<class T>() {
    const Timeline<T> t{gates.shape[0], c.shape[0], size, reverse};
    const RightFactor<T> weight(last_matrix<T>(w_hh), 4 * size, size, t.length * t.batch);
    t.for_samples([&](Size begin, Size end) {
      for (Size step = t.length - 1; step >= 0; --step) {
        const Size now = t.time(step);
        for (Size i = begin; i < end; ++i) {
          recurrent_loops.of<T>().lstm_backward(t.at(d_gates, now, i), t.at(d_c, 0, i), t.at(d_h, 0, i),
                                                t.at(cells, now, i), t.at(gates, now, i), t.before(c, cells, step, i),
                                                size);
        }
        weight.multiply(end - begin, {t.at(d_gates, now, begin), 4 * size, 1}, t.at(d_h, 0, begin),
                        {step > 0 ? t.at(g, t.time(step - 1), begin) : nullptr, size, 1});
      }
    });
  });
}

void run_gru(Output states, Output from_state, Output gates, const Array& h, const Array& w_hh, const Array& b_hh,
             bool reverse) {
  const Size size = h.shape[1];
  visit_real(h.dtype, [&]<class T>() {
    const Timeline<T> t{gates->shape[0], h.shape[0], size, reverse};
    const RightFactor<T> weight(last_matrix<T>(w_hh).t(), size, 3 * size, t.length * t.batch);
    t.for_samples([&](Size begin, Size end) {
      for (Size step = 0; step < t.length; ++step) {
        const Size now = t.time(step);
        weight.multiply(end - begin, {t.before(h, states, step, begin), size, 1}, t.at(from_state, now, begin),
                        {b_hh.as<T>(), 0, 1});
        for (Size i = begin; i < end; ++i) {
          recurrent_loops.of<T>().gru(t.at(states, now, i), t.at(gates, now, i), t.at(from_state, now, i),
                                      t.before(h, states, step, i), size);
        }
      }
    });
  });
}

void run_gru_backward(Output d_gates, Output d_from_state, Output d_h, const Array& g, const Array& gates,
                      const Array& from_state, const Array& earlier, const Array& w_hh, bool reverse) {
  const Size size = g.shape[2];
  visit_real(g.dtype, [&]<class T>() {
    const Timeline<T> t{g.shape[0], g.shape[1], size, reverse};
    const RightFactor<T> weight(last_matrix<T>(w_hh), 3 * size, size, t.length * t.batch);
    t.for_samples([&](Size begin, Size end) {
      for (Size step = t.length - 1; step >= 0; --step) {
        const Size now = t.time(step);
        for (Size i = begin; i < end; ++i) {
          recurrent_loops.of<T>().gru_backward(t.at(d_gates, now, i), t.at(d_from_state, now, i), t.at(d_h, 0, i),
                                               step > 0 ? t.at(g, t.time(step - 1), i) : nullptr, t.at(gates, now, i),
                                               t.at(from_state, now, i), t.at(earlier, now, i), size);
        }
        T* const sums = t.at(d_h, 0, begin);
        weight.multiply(end - begin, {t.at(d_from_state, now, begin), 3 * size, 1}, sums, {sums, size, 1});
      }
    });
  });
}

}  // namespace

constinit decltype(kernels::gru) kernels::gru{"gru", run_gru};
constinit decltype(kernels::gru_backward) kernels::gru_backward{"gru_backward", run_gru_backward};
constinit decltype(kernels::lstm) kernels::lstm{"lstm", run_lstm};
constinit decltype(kernels::lstm_backward) kernels::lstm_backward{"lstm_backward", run_lstm_backward};

}  // namespace xgrad::detail
