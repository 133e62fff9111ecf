Real sum(const Real* x, Real centre, Size count) {
  return sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(x + i, n) - centre; });
}

Real sum_products(const Real* g, const Real* x, Real centre, Size count) {
  return sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack offset = load(x + i, n) - centre;
    return offset * (g != nullptr ? load(g + i, n) : offset);
  });
}

void affine(Real* out, const Real* x, Moments<Real> moments, Real offset, const Real* g, Real g_scale, Size count) {
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack y = mul_add(load(x + i, n) - moments.mean, moments.scale, offset);
    store(g != nullptr ? mul_add(load(g + i, n), g_scale, y) : y, out + i, n);
  });
}

Moments<Real> normalise(Real* out, const Real* x, const Real* weight, const Real* bias, Size count, Real eps,
                        bool centred) {
  const auto size = static_cast<Real>(count);
  // Summed from the first number, so that a large common offset costs no digits.
  const Real mean = centred ? *x + sum(x, *x, count) / size : 0;
  const Real scale = 1 / std::sqrt(sum_products(nullptr, x, mean, count) / size + eps);
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(mul_add((load(x + i, n) - mean) * scale, load(weight + i, n), load(bias + i, n)), out + i, n);
  });
  return {mean, scale};
}

void normalise_backward(Real* out, Real* d_weight, Real* d_bias, const Real* g, const Real* x, const Real* weight,
                        Size count, Moments<Real> moments, bool centred) {
  const auto normalised = [&](Size i, Size n)
                              XGRAD_INLINE_LAMBDA { return (load(x + i, n) - moments.mean) * moments.scale; };
  const auto weighted = [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(g + i, n) * load(weight + i, n); };
  const auto product = [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return weighted(i, n) * normalised(i, n); };
  const auto size = static_cast<Real>(count);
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

constexpr NormKernels<Real> table{sum, sum_products, affine, normalise, normalise_backward};
