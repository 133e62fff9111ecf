#include <algorithm>
#include <xgrad/tensor/kernels/cpu/flat_layout.hpp>

namespace xgrad::detail {

FlatLayout::Axis::Axis(const Slide& slide, Size input_size, Size output_size)
    : inputs(input_size), outputs(output_size), stride(slide.stride), pitch(output_size) {
  const Size length_of_first = (inputs + stride - 1) / stride;
  for (Size tap = 0; tap < slide.taps; ++tap) {
    const Size offset = tap * slide.dilation - slide.padding;
    const Size first = (offset % stride + stride) % stride;
    const Size shift = (offset - first) / stride;
    const Size elements = (inputs - first + stride - 1) / stride;
    if (elements == 0 || shift >= elements || shift <= -outputs) continue;
    const Size phase = std::ranges::find(phases, first) - phases.begin();
    if (phase == std::ssize(phases)) phases.push_back(first);
    taps.push_back({tap, phase, shift});
    // Past either end of a row, a tap must find zeros and not the next row, which may be of the longest phase.
    pitch = std::max({pitch, length_of_first, outputs + shift, length_of_first - shift});
    reach = std::max(reach, std::abs(shift));
  }
}

FlatLayout::FlatLayout(const Windows& windows, const Shape& x, const Shape& y, Size lanes)
    : down_(windows.down, x[2], y[2]), across_(windows.across, x[3], y[3]), lanes_(lanes) {
  // The zeros between short rows would cost more than interleaving does. A bundle has some hundreds of places.
  const Size places = y[2] * y[3];
  if (places < 64 || (places < 1024 && across_.pitch * 16 > y[3] * 17 && x[0] >= lanes)) {
    const Size bundles = (x[0] - 1) / (std::max<Size>(512 / places / lanes, 1) * lanes) + 1;
    bundle_ = (x[0] + bundles - 1) / bundles;
    if (bundle_ * 2 > lanes) bundle_ = (bundle_ + lanes - 1) / lanes * lanes;
  }
  for (const Tap& row : down_.taps) {
    for (const Tap& column : across_.taps) {
      taps_.push_back({row.index * windows.across.taps + column.index,
                       row.phase * std::ssize(across_.phases) + column.phase,
                       (row.shift * across_.pitch + column.shift) * bundle_});
    }
  }
  margin_ = ((down_.reach * across_.pitch + across_.reach) * bundle_ + lanes + 15) / 16 * 16;
  // An odd number of cache lines, so that the lines spread over all of the cache's sets.
  line_step_ = (((down_.pitch * across_.pitch + across_.reach) * bundle_ + lanes + 15) / 16 | 1) * 16;
}

bool FlatLayout::covers_input() const {
  return std::ssize(down_.phases) == down_.stride && std::ssize(across_.phases) == across_.stride;
}

Runs FlatLayout::runs(Size rows, Size columns) const {
  const Size step = across_.pitch * bundle_;
  // Row by row only if that wastes no lanes, and is worth the shorter runs.
  if (bundle_ % lanes_ == 0 && columns < across_.pitch) return {rows, step, columns * bundle_};
  return {1, 0, (rows - 1) * step + columns * bundle_};
}

Runs FlatLayout::input_runs(Size phase) const {
  const Size columns = std::ssize(across_.phases);
  return runs(down_.length(phase / columns), across_.length(phase % columns));
}

Array FlatLayout::make_lines(Size count, DType dtype, bool cleared) const {
  Array memory({count * line_step_ + 2 * margin_}, dtype);
  if (cleared) fill(memory, 0);
  return {memory, {count * line_step_}, {1}, margin_};
}

Array FlatLayout::phase_of(const Array& part, Size phase) const {
  const Size row = phase / std::ssize(across_.phases);
  const Size column = phase % std::ssize(across_.phases);
  const Shape& steps = part.strides;
  return {part,
          {part.shape[0], part.shape[1], down_.length(row), across_.length(column)},
          {steps[0], steps[1], steps[2] * down_.stride, steps[3] * across_.stride},
          down_.phases[row] * steps[2] + across_.phases[column] * steps[3]};
}

Array FlatLayout::in(const Array& lines, const Shape& shape, Size lines_each, Size line) const {
  return {lines, shape, {1, lines_each * line_step_, across_.pitch * bundle_, bundle_}, line * line_step_};
}

}  // namespace xgrad::detail
