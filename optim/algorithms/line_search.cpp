#include <algorithm>
#include <cmath>
#include <xgrad/optim/internal/fused_update.hpp>
#include <xgrad/optim/internal/line_search.hpp>

namespace xgrad::optim::detail {
namespace {

/// The minimum, within bounds, of the cubic that has the values and slopes of two probes.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double low, double high) {
  const LinePoint& left = a.t <= b.t ? a : b;
  const LinePoint& right = a.t <= b.t ? b : a;
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t);
  const double root = std::sqrt(bend * bend - a.slope * b.slope);
  const double t = right.t - (right.t - left.t) * ((right.slope + root - bend) / (right.slope - left.slope + 2 * root));
  return std::isnan(t) ? (low + high) / 2 : std::min(std::max(t, low), high);
}

}  // namespace

LinePoint strong_wolfe(const std::function<LinePoint(double)>& probe, const LinePoint& start, double t,
                       double narrowest, std::int64_t budget) {
  // A loss that is NaN counts as too high.
  const auto too_high = [&](const LinePoint& at) { return !(at.loss <= start.loss + 1e-4 * at.t * start.slope); };
  const auto flat_enough = [&](const LinePoint& at) { return std::abs(at.slope) <= -0.9 * start.slope; };

  LinePoint best = start;
  LinePoint other = probe(t);
  std::int64_t used = 0;
  for (; used < budget; ++used) {
    if (too_high(other) || (used > 1 && other.loss >= best.loss)) break;
    if (flat_enough(other)) return other;
    if (other.slope >= 0) break;
    t = cubic_minimum(best, other, other.t + 0.01 * (other.t - best.t), other.t * 10);
    best = std::exchange(other, probe(t));
  }
  if (used >= budget) best = start;
  if (other.loss < best.loss) std::swap(best, other);

  for (bool stalled = false; used < budget && std::abs(best.t - other.t) >= narrowest; ++used) {
    const double low = std::min(best.t, other.t);
    const double high = std::max(best.t, other.t);
    const double margin = 0.1 * (high - low);
    t = cubic_minimum(best, other, low, high);
    // A trial near an end gains little. The first is let through; a second in a row is moved inwards.
    const bool near_end = std::min(high - t, t - low) < margin;
    stalled = near_end && !stalled && t > low && t < high;
    if (near_end && !stalled) t = high - t < t - low ? high - margin : low + margin;

    LinePoint trial = probe(t);
    if (too_high(trial) || trial.loss >= best.loss) {
      other = std::move(trial);
      if (other.loss < best.loss) std::swap(best, other);
    } else {
      if (flat_enough(trial)) return trial;
      if (trial.slope * (other.t - best.t) >= 0) other = best;
      best = std::move(trial);
    }
  }
  return best;
}

void CurvatureHistory::remember(const Tensor& move, const Tensor& change, std::int64_t size, double least_curvature) {
  const double curvature = inner(change, move);
  if (!(curvature > least_curvature)) return;
  while (std::ssize(moves) >= size) {
    grad_changes.erase(grad_changes.begin());
    moves.erase(moves.begin());
    inverse_curvatures.erase(inverse_curvatures.begin());
  }
  grad_changes.push_back(change);
  moves.push_back(move);
  inverse_curvatures.push_back(1 / curvature);
  scale = curvature / inner(change, change);
}

Tensor CurvatureHistory::descent(const Tensor& gradient) const {
  Tensor result = -gradient;
  std::vector<double> weights(moves.size());
  for (std::size_t i = moves.size(); i-- > 0;) {
    weights[i] = inner(moves[i], result) * inverse_curvatures[i];
    mix(result, 1, grad_changes[i], -weights[i]);
  }
  result.mul_(scale);
  for (std::size_t i = 0; i < moves.size(); ++i) {
    mix(result, 1, moves[i], weights[i] - inner(grad_changes[i], result) * inverse_curvatures[i]);
  }
  return result;
}

}  // namespace xgrad::optim::detail
