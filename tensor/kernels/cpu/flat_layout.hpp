#pragma once

#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/simd/convolve.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

namespace xgrad::detail {

/// Lays the planes of a convolution out as flat lines, such that each tap sees the line of its input shifted by a
/// constant. Then a convolution is a sum of shifted lines, and no window is ever copied.
///
/// - Rows follow one another with zeros between them, which serve as the padding of both.
/// - With a stride of s, an input is first dealt into its phases: every s-th element from 0, from 1 and so on.
/// - Where planes are small, a bundle of samples is interleaved element by element, which fills the registers.
/// - Taps that see nothing but padding are left out.
class FlatLayout {
 public:
  using Size = std::int64_t;

  /// For the input and output shapes [N, C, H, W] and [N, M, OH, OW], and `lanes` numbers in a register.
  FlatLayout(const Windows& windows, const Shape& x, const Shape& y, Size lanes);

  struct Tap {
    /// Its place in a filter's plane.
    Size index;
    Size phase;
    /// Output place `i` sees place `i + shift` of that phase.
    Size shift;
  };

  const PoolVector<Tap>& taps() const { return taps_; }
  Size phases() const { return std::ssize(down_.phases) * std::ssize(across_.phases); }
  /// Whether every element of the input is in one of the phases.
  bool covers_input() const;
  /// The samples in a bundle, and the distance from one line to the next.
  Size bundle() const { return bundle_; }
  Size line_step() const { return line_step_; }
  /// The places of the output in a line, and those of one phase of the input.
  Runs output_runs() const { return runs(down_.outputs, across_.outputs); }
  Runs input_runs(Size phase) const;
  /// Whether the output's rows are long and fill whole packs. Then they need no lines, and are used where they lie.
  bool leaves_output_in_place() const {
    return bundle_ == 1 && across_.outputs % lanes_ == 0 && across_.outputs >= 8 * lanes_;
  }
  Runs output_rows() const { return {down_.outputs, across_.pitch, across_.outputs}; }

  /// Room for `count` lines. With `cleared` it is zeros, as the padding must be in lines that are read.
  Array make_lines(Size count, DType dtype, bool cleared) const;
  /// Some samples and channels of the output, as they lie in lines, one for each channel.
  Array output_in(const Array& lines, const Array& part) const { return in(lines, part.shape, 1, 0); }
  /// One phase of some samples and channels of the input, and the same in lines: one for each channel and phase.
  Array phase_of(const Array& part, Size phase) const;
  Array phase_in(const Array& lines, const Array& part, Size phase) const {
    return in(lines, phase_of(part, phase).shape, phases(), phase);
  }

 private:
  /// The same facts along one dimension.
  struct Axis {
    Axis(const Slide& slide, Size input_size, Size output_size);
    Size length(Size phase) const { return (inputs - phases[phase] + stride - 1) / stride; }

    Size inputs, outputs, stride;
    /// The first element of each.
    PoolVector<Size> phases;
    PoolVector<Tap> taps;
    /// The elements of a row and the zeros after it, and the largest shift either way.
    Size pitch, reach = 0;
  };

  Runs runs(Size rows, Size columns) const;
  Array in(const Array& lines, const Shape& shape, Size lines_each, Size line) const;

  Axis down_, across_;
  Size lanes_, bundle_ = 1, margin_, line_step_;
  PoolVector<Tap> taps_;
};

}  // namespace xgrad::detail
