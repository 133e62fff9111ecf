void lstm(Lane* next_h, Lane* next_c, Lane* gates, const Lane* c, Size size) {
  for_packs(2 * size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { store(sigmoid(load(gates + i, n)), gates + i, n); });
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack candidate = tanh(load(gates + 2 * size + i, n));
    store(candidate, gates + 2 * size + i, n);
    store(sigmoid(load(gates + 3 * size + i, n)), gates + 3 * size + i, n);
    store(mul_add(load(gates + size + i, n), load(c + i, n), load(gates + i, n) * candidate), next_c + i, n);
  });
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(load(gates + 3 * size + i, n) * tanh(load(next_c + i, n)), next_h + i, n);
  });
}

void lstm_backward(Lane* d_gates, Lane* d_c, const Lane* d_next_h, const Lane* next_c, const Lane* gates, const Lane* c,
                   Size size) {
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack input = load(gates + i, n), forget = load(gates + size + i, n);
    const Pack candidate = load(gates + 2 * size + i, n), output = load(gates + 3 * size + i, n);
    const Pack squashed = tanh(load(next_c + i, n));
    const Pack d_h = load(d_next_h + i, n);
    const Pack d_cell = load(d_c + i, n) + tanh_backward(d_h * output, squashed);
    store(sigmoid_backward(d_cell * candidate, input), d_gates + i, n);
    store(sigmoid_backward(d_cell * load(c + i, n), forget), d_gates + size + i, n);
    store(tanh_backward(d_cell * input, candidate), d_gates + 2 * size + i, n);
    store(sigmoid_backward(d_h * squashed, output), d_gates + 3 * size + i, n);
    store(d_cell * forget, d_c + i, n);
  });
}

void gru(Lane* next_h, Lane* gates, const Lane* from_state, const Lane* h, Size size) {
  for_packs(2 * size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(sigmoid(load(gates + i, n) + load(from_state + i, n)), gates + i, n);
  });
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack candidate =
        tanh(mul_add(load(gates + i, n), load(from_state + 2 * size + i, n), load(gates + 2 * size + i, n)));
    store(candidate, gates + 2 * size + i, n);
    store(mul_add(load(gates + size + i, n), load(h + i, n) - candidate, candidate), next_h + i, n);
  });
}

void gru_backward(Lane* d_gates, Lane* d_from_state, Lane* d_h, const Lane* d_earlier, const Lane* gates,
                  const Lane* from_state, const Lane* h, Size size) {
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack reset = load(gates + i, n), update = load(gates + size + i, n),
               candidate = load(gates + 2 * size + i, n);
    const Pack g = load(d_h + i, n);
    const Pack d_candidate = tanh_backward(g * (1 - update), candidate);
    const Pack d_reset = sigmoid_backward(d_candidate * load(from_state + 2 * size + i, n), reset);
    const Pack d_update = sigmoid_backward(g * (load(h + i, n) - candidate), update);
    store(d_reset, d_gates + i, n);
    store(d_reset, d_from_state + i, n);
    store(d_update, d_gates + size + i, n);
    store(d_update, d_from_state + size + i, n);
    store(d_candidate, d_gates + 2 * size + i, n);
    store(d_candidate * reset, d_from_state + 2 * size + i, n);
    store(mul_add(g, update, d_earlier != nullptr ? load(d_earlier + i, n) : 0), d_h + i, n);
  });
}

constexpr RecurrentLoops<Lane> table{lstm, lstm_backward, gru, gru_backward};
