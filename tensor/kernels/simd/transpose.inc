/// `out[r][c] = in[c][r]`, in square blocks of 16 bytes a row. It returns false if the matrix is too small for that.
template <class T>
HWY_INLINE bool transpose([[maybe_unused]] T* out, [[maybe_unused]] Size out_step, [[maybe_unused]] const T* in,
                          [[maybe_unused]] Size in_step, [[maybe_unused]] Size rows, [[maybe_unused]] Size columns) {
#if HWY_TARGET == HWY_SCALAR
  return false;
#else
  // Wide registers take two blocks side by side.
  constexpr Size n = 16 / sizeof(T), width = is_wide_x86 ? 2 * n : n, strip = 64 / sizeof(T);
  if (rows < n) {
    // Short rows that touch are read with the start of those that follow, so the last few are moved one by one.
    const Size wanted = columns;
    columns -= n - 1;
    if (in_step != rows || rows < 2 || columns < width) return false;
    for (Size c = columns; c < wanted; ++c) {
      for (Size r = 0; r < rows; ++r) out[r * out_step + c] = in[c * in_step + r];
    }
  }
  if (columns < width) return false;
  const hn::FixedTag<T, n> half;
  const hn::FixedTag<T, width> whole;
  for (Size first_column = 0; first_column < columns; first_column += strip) {
    for (Size row = 0; row < rows; row += n) {
      for (Size column = first_column; column < std::min(columns, first_column + strip); column += width) {
        // The last block overlaps the one before.
        const Size r = std::max<Size>(0, std::min(row, rows - n)), c = std::min(column, columns - width);
        hn::Vec<decltype(whole)> v[2][n];
#pragma GCC unroll 16
        for (Size i = 0; i < n; ++i) {
          const T* from = in + (c + i) * in_step + r;
          if constexpr (width == n) {
            v[0][i] = hn::LoadU(half, from);
          } else {
            v[0][i] = hn::Combine(whole, hn::LoadU(half, from + n * in_step), hn::LoadU(half, from));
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
          if (i < rows) hn::StoreU(v[rounds % 2][i], whole, out + (r + i) * out_step + c);
        }
      }
    }
  }
  return true;
#endif
}
