Lane sum(const Lane* x, Lane centre, Size count) {
  return sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(x + i, n) - centre; });
}

Lane sum_products(const Lane* g, const Lane* x, Lane centre, Size count) {
  const auto offset = [=](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(x + i, n) - centre; };
  const auto square = [=](Size i, Size n) XGRAD_INLINE_LAMBDA { return offset(i, n) * offset(i, n); };
  const auto product = [=](Size i, Size n) XGRAD_INLINE_LAMBDA { return offset(i, n) * load(g + i, n); };
  return g != nullptr ? sum_terms(count, product) : sum_terms(count, square);
}

void affine(Lane* out, const Lane* x, Moments<Lane> moments, Lane offset, const Lane* g, Lane g_scale, Size count) {
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack y = mul_add(load(x + i, n) - moments.mean, moments.scale, offset);
    store(g != nullptr ? mul_add(load(g + i, n), g_scale, y) : y, out + i, n);
  });
}

Moments<Lane> normalise(Lane* out, const Lane* x, const Lane* weight, const Lane* bias, Size count, Lane eps,
                        bool centred) {
  const auto size = static_cast<Lane>(count);
  // Summed from the first number, so that a large common offset costs no digits.
  const Lane mean = centred ? *x + sum(x, *x, count) / size : 0;
  const Lane scale = 1 / std::sqrt(sum_products(nullptr, x, mean, count) / size + eps);
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(mul_add((load(x + i, n) - mean) * scale, load(weight + i, n), load(bias + i, n)), out + i, n);
  });
  return {mean, scale};
}

void normalise_backward(Lane* out, Lane* d_weight, Lane* d_bias, const Lane* g, const Lane* x, const Lane* weight,
                        Size count, Moments<Lane> moments, bool centred) {
  const auto normalised = [&](Size i, Size n)
                              XGRAD_INLINE_LAMBDA { return (load(x + i, n) - moments.mean) * moments.scale; };
  const auto weighted = [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(g + i, n) * load(weight + i, n); };
  const auto product = [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return weighted(i, n) * normalised(i, n); };
  const auto size = static_cast<Lane>(count);
  const Pack level = centred ? sum_terms(count, weighted) / size : 0;
  const Pack slope = sum_terms(count, product) / size;
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack incoming = load(g + i, n);
    const Pack y = normalised(i, n);
    const Pack result = (weighted(i, n) - mul_add(y, slope, level)) * moments.scale;
    store(mul_add(incoming, y, load(d_weight + i, n)), d_weight + i, n);
    store(incoming + load(d_bias + i, n), d_bias + i, n);
    store(result, out + i, n);
  });
}

constexpr NormLoops<Lane> table{sum, sum_products, affine, normalise, normalise_backward};
