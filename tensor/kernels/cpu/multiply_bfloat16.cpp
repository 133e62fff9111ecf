// Products with a bfloat16 matrix by AVX512-BF16, whose one instruction multiplies two pairs of numbers in each lane
// and adds both to a float. On AMD that is twice the speed of floats. On Intel it is not, and Highway 1.0 lacks it.

#include <xgrad/tensor/kernels/cpu/multiply.hpp>

#if defined(__x86_64__)

#include <immintrin.h>

#include <algorithm>
#include <xgrad/tensor/simd.hpp>
#include <xgrad/tensor/threads.hpp>

#define XGRAD_BF16 __attribute__((target("avx512f,avx512bw,avx512vl,avx512bf16")))

namespace xgrad::detail {
namespace {

using Size = std::int64_t;
/// Two bfloat16 numbers that are neighbours along the inner dimension.
using Pair = std::uint32_t;

constexpr int lanes = 16;
constexpr __mmask16 all_lanes = 0xFFFF;
constexpr int tile_rows = 6;
constexpr int tile_packs = 4;
constexpr Size panel_width = Size{tile_packs} * lanes;
constexpr Size panel_depth = 128;  // in pairs
constexpr Size block_rows = Size{86} * tile_rows;

/// The lanes of a pack that lie within `count` numbers.
__mmask16 first_lanes(Size count) { return (1U << std::clamp<Size>(count, 0, lanes)) - 1; }

/// Narrows a row of floats, which it pads with zeros to whole packs, and says whether that was exact.
XGRAD_BF16 bool narrow_row(std::uint16_t* out, const float* row, Size length) {
  __m512i all_bits = _mm512_setzero_si512();
  for (Size i = 0; i < length; i += lanes) {
    const __m512i bits = _mm512_maskz_loadu_epi32(first_lanes(length - i), row + i);
    _mm512_mask_cvtepi32_storeu_epi16(out + i, all_lanes, _mm512_maskz_srli_epi32(all_lanes, bits, 16));
    all_bits |= bits;
  }
  return _mm512_test_epi32_mask(all_bits, _mm512_set1_epi32(0xFFFF)) == 0;
}

/// One number in the low half of each lane.
XGRAD_BF16 __m512i load_spread(const std::uint16_t* from, __mmask16 mask) {
  return _mm512_maskz_cvtepu16_epi32(mask, _mm256_maskz_loadu_epi16(mask, from));
}

/// Copies `depth` pairs of rows of `b` into a panel, from `row` and `column` on.
XGRAD_BF16 void pack(Pair* panel, const Array& b, Size row, Size column, Size depth, Size width) {
  const auto* first = b.as<const std::uint16_t>() + row * b.strides[0] + column * b.strides[1];
  if (width < panel_width) std::fill_n(panel, depth * panel_width, 0);
  if (b.strides[1] != 1) {
    // The pairs are in memory already, and are transposed as if they were floats.
    const Matrix<float> pairs{reinterpret_cast<const float*>(first), 1, b.strides[1] / 2};
    return product_loops.of<float>().copy(reinterpret_cast<float*>(panel), panel_width, pairs, depth, width);
  }
  for (Size i = 0; i < depth; ++i) {
    const std::uint16_t* low = first + 2 * i * b.strides[0];
    const bool has_high = row + 2 * i + 1 < b.shape[0];
    for (Size j = 0; j < width; j += lanes) {
      const __mmask16 mask = first_lanes(width - j);
      const __m512i high = has_high ? load_spread(low + b.strides[0] + j, mask) : _mm512_setzero_si512();
      _mm512_store_si512(panel + i * panel_width + j,
                         load_spread(low + j, mask) | _mm512_maskz_slli_epi32(mask, high, 16));
    }
  }
}

/// A product whose `k` counts pairs, and whose right factor is one panel.
struct Panel {
  Size m, n, k;
  Matrix<Pair> a;
  const Pair* b;
  float* out;
  Size out_step;
  Matrix<float> start;
};

template <int rows>
XGRAD_BF16 void tile(const Panel& p, Size row) {
  __mmask16 masks[tile_packs];
  __m512 sums[rows][tile_packs];
#pragma GCC unroll 4
  for (Size c = 0; c < tile_packs; ++c) {
    masks[c] = first_lanes(p.n - c * lanes);
#pragma GCC unroll 6
    for (int r = 0; r < rows; ++r) sums[r][c] = _mm512_setzero_ps();
  }
  const Matrix<Pair> a = p.a.from(row, 0);
  for (Size k = 0; k < p.k; ++k) {
#pragma GCC unroll 6
    for (int r = 0; r < rows; ++r) {
      const auto left = reinterpret_cast<__m512bh>(_mm512_set1_epi32(static_cast<int>(a.data[r * a.row_step + k])));
#pragma GCC unroll 4
      for (Size c = 0; c < tile_packs; ++c) {
        const auto right = reinterpret_cast<__m512bh>(_mm512_load_si512(p.b + k * panel_width + c * lanes));
        sums[r][c] = _mm512_dpbf16_ps(sums[r][c], left, right);
      }
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
    const float* start = p.start.from(row + r, 0).data;
#pragma GCC unroll 4
    for (Size c = 0; c < tile_packs; ++c) {
      if (start != nullptr) sums[r][c] += _mm512_maskz_loadu_ps(masks[c], start + c * lanes);
      _mm512_mask_storeu_ps(p.out + (row + r) * p.out_step + c * lanes, masks[c], sums[r][c]);
    }
  }
}

void multiply_panel(const Panel& p) {
  Size row = 0;
  for (; row + tile_rows <= p.m; row += tile_rows) tile<tile_rows>(p, row);
  for (; row + 2 <= p.m; row += 2) tile<2>(p, row);
  if (row < p.m) tile<1>(p, row);
}

bool is_worth_it() {
  static const bool has_fast_pairs = __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16");
  return has_fast_pairs && simd_target() == SimdTarget::avx512;
}

}  // namespace

bool multiply_in_bfloat16(const Product<float>& p, const Array& b) {
  const bool has_pairs = b.strides[0] == 1 && b.strides[1] % 2 == 0 && p.k % 2 == 0 &&
                         reinterpret_cast<std::uintptr_t>(b.data) % sizeof(Pair) == 0;
  if (b.dtype != bfloat16 || p.a.column_step != 1 || !(has_pairs || b.strides[1] == 1) || !is_worth_it()) return false;

  const Size pairs = (p.k + 1) / 2;
  // An odd number of cache lines, as rows a power of two apart would share a few sets of the cache.
  const Size step = ((pairs + lanes - 1) / lanes | 1) * lanes;
  const Array narrow({p.m, 2 * step}, bfloat16);
  for (Size row = 0; row < p.m; ++row) {
    if (!narrow_row(narrow.as<std::uint16_t>() + row * 2 * step, p.a.from(row, 0).data, p.k)) return false;
  }
  const Matrix<Pair> a{narrow.as<Pair>(), step, 1};
  const Size panels = (p.n + panel_width - 1) / panel_width;
  parallel_for(panels, grain_for_products(p.m * pairs * panel_width), [&](Size begin, Size end) {
    alignas(64) Pair panel[panel_depth * panel_width];
    for (Size row = 0; row < p.m; row += block_rows) {
      for (Size column = begin * panel_width; column < end * panel_width; column += panel_width) {
        float* out = p.out + row * p.out_step + column;
        const Size width = std::min(panel_width, p.n - column);
        for (Size k = 0; k < pairs; k += panel_depth) {
          const Size depth = std::min(panel_depth, pairs - k);
          pack(panel, b, 2 * k, column, depth, width);
          multiply_panel({std::min(block_rows, p.m - row), width, depth, a.from(row, k), panel, out, p.out_step,
                          k > 0 ? Matrix<float>{out, p.out_step, 1} : p.start.from(row, column)});
        }
      }
    }
  });
  return true;
}

}  // namespace xgrad::detail

#else

bool xgrad::detail::multiply_in_bfloat16(const Product<float>& /*p*/, const Array& /*b*/) { return false; }

#endif
