#pragma once

// Kernels that fill a contiguous array with the numbers that PyTorch would draw.

#include <xgrad/tensor/generator.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::detail {

/// A generator that goes on by itself from where another is now.
Generator branch_off(const Generator& generator);

}  // namespace xgrad::detail

namespace xgrad::detail::kernels {

/// Float32 or float64 on [from, to).
extern const Kernel<void(Output out, const Generator& generator, double from, double to)> draw_uniform;
/// Normal floats. PyTorch has one method for 16 or more contiguous elements, and else draws them `one_by_one`.
extern const Kernel<void(Output out, const Generator& generator, double mean, double deviation, bool one_by_one)>
    draw_normal;
/// Int64 from `low` on, `range` different ones. A range of 0 stands for all 2^64.
extern const Kernel<void(Output out, const Generator& generator, std::int64_t low, std::uint64_t range)> draw_integers;
extern const Kernel<void(Output out, const Generator& generator)> draw_permutation;
/// For each row of float32 or float64 weights, a row of int64 positions with chances in their proportion.
extern const Kernel<void(Output out, const Generator& generator, const Array& weights)> draw_categories;
/// Puts `to` where `from` is in its stream.
extern const Kernel<void(const Generator& to, const Generator& from)> copy_generator;

}  // namespace xgrad::detail::kernels
