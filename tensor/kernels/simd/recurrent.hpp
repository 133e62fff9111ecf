#pragma once

#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

template <class T>
struct RecurrentLoops {
  /// One sample's step, from four rows of gates (i, f, g, o) and the cell state, each of `size`. It leaves the gates
  /// activated.
  void (*lstm)(T* next_h, T* next_c, T* gates, const T* c, std::int64_t size);
  /// `d_c` comes in as the gradient of `next_c`, and leaves as that of `c`.
  void (*lstm_backward)(T* d_gates, T* d_c, const T* d_next_h, const T* next_c, const T* gates, const T* c,
                        std::int64_t size);

  /// One sample's step, from the input's and the state's parts of three gates (r, z, n). It leaves the first activated.
  void (*gru)(T* next_h, T* gates, const T* from_state, const T* h, std::int64_t size);
  /// `d_h` comes in as the gradient of `next_h`. It leaves as `d_earlier`, which may be null, plus the part of that of
  /// `h` which passes through no gate.
  void (*gru_backward)(T* d_gates, T* d_from_state, T* d_h, const T* d_earlier, const T* gates, const T* from_state,
                       const T* h, std::int64_t size);
};

extern const SimdFamily<RecurrentLoops> recurrent_loops;

}  // namespace xgrad::detail
