#if HWY_TARGET != HWY_SCALAR
/// A block is square, with 16 bytes a row. Wide registers take two side by side.
template <class T>
constexpr Size block_height = 16 / sizeof(T);
template <class T>
constexpr Size block_width = (is_wide_x86 ? 2 : 1) * block_height<T>;

/// Transposes one block, and stores its first `rows` rows.
template <class T>
HWY_INLINE void transpose_block(T* out, Size out_step, const T* in, Size in_step, Size rows = block_height<T>) {
  constexpr Size n = block_height<T>;
  const hn::FixedTag<T, n> half;
  const hn::FixedTag<T, block_width<T>> whole;
  hn::Vec<decltype(whole)> v[2][n];
#pragma GCC unroll 16
  for (Size i = 0; i < n; ++i) {
    if constexpr (is_wide_x86) {
      v[0][i] = hn::Combine(whole, hn::LoadU(half, in + (i + n) * in_step), hn::LoadU(half, in + i * in_step));
    } else {
      v[0][i] = hn::LoadU(half, in + i * in_step);
    }
  }
  // Each round is a perfect shuffle, and log2(n) of them transpose.
  constexpr int rounds = n == 2 ? 1 : n == 4 ? 2 : n == 8 ? 3 : 4;
#pragma GCC unroll 4
  for (int k = 0; k < rounds; ++k) {
#pragma GCC unroll 8
    for (Size i = 0; i < n / 2; ++i) {
      v[1 - k % 2][2 * i] = hn::InterleaveLower(whole, v[k % 2][i], v[k % 2][i + n / 2]);
      v[1 - k % 2][2 * i + 1] = hn::InterleaveUpper(whole, v[k % 2][i], v[k % 2][i + n / 2]);
    }
  }
#pragma GCC unroll 16
  for (Size i = 0; i < n; ++i) {
    if (i < rows) hn::StoreU(v[rounds % 2][i], whole, out + i * out_step);
  }
}

/// `out[r][c] = in[c][r]`. It returns false if the matrix is too small for whole blocks.
template <class T>
HWY_NOINLINE bool transpose(T* out, Size out_step, const T* in, Size in_step, Size rows, Size columns) {
  constexpr Size n = block_height<T>, width = block_width<T>;
  if (columns < width) return false;
  if (rows < n) {
    if (in_step != rows) return false;
    // Short rows that touch are read with the start of those that follow, so the last few are moved one by one.
    Size c = 0;
    for (; c + width + n <= columns; c += width) transpose_block(out + c, out_step, in + c * in_step, in_step, rows);
    for (; c < columns; ++c) {
      for (Size r = 0; r < rows; ++r) out[r * out_step + c] = in[c * in_step + r];
    }
    return true;
  }
  // In either direction, the last block overlaps the one before.
  for (Size column = 0; column < columns; column += width) {
    T* const to = out + std::min(column, columns - width);
    const T* const from = in + std::min(column, columns - width) * in_step;
    for (Size r = 0; r + n < rows; r += n) transpose_block(to + r * out_step, out_step, from + r, in_step);
    transpose_block(to + (rows - n) * out_step, out_step, from + rows - n, in_step);
  }
  return true;
}
#else
template <class T>
bool transpose(T* /*out*/, Size /*out_step*/, const T* /*in*/, Size /*in_step*/, Size /*rows*/, Size /*columns*/) {
  return false;
}
#endif
