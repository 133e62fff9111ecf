// Draws some learning-rate schedules. `plot_schedules docs/schedules.svg` makes the picture in the docs.

#include <xgrad/schedule/schedule.hpp>
#include <xgrad/train/plot.hpp>

#include "support/flags.hpp"

namespace schedule = xgrad::schedule;
namespace train = xgrad::train;

int main(int argc, char** argv) try {
  std::string path = "schedules.svg";
  example::Flags flags("Draws learning-rate schedules.");
  flags.add("FILE", &path, "The SVG file to write");
  flags.parse(argc, argv);

  constexpr std::int64_t steps = 100;
  const auto curve = [](const char* label, const auto& rate_at) {
    train::Curve drawn{.label = label};
    for (std::int64_t step = 0; step < steps; ++step) drawn.y.push_back(rate_at(step));
    return drawn;
  };
  train::save_plot(
      path,
      {curve("WarmupCosine", schedule::WarmupCosine{.min_lr = 0.1, .warmup_iters = 10, .cycle_iters = steps}),
       curve("WarmupStableDecay",
             schedule::WarmupStableDecay{.warmup_iters = 5, .decay_iters = 20, .total_iters = steps}),
       curve("OneCycleLR", schedule::OneCycleLR{.max_lr = 1.0, .total_steps = steps}),
       curve("StepLR", schedule::StepLR{.step_size = 25, .gamma = 0.5}),
       curve("ExponentialLR", schedule::ExponentialLR{.gamma = 0.95}),
       curve("InverseSqrt", schedule::InverseSqrt{.warmup_iters = 15})},
      {.xlabel = "step", .ylabel = "share of the peak rate"});
} catch (const std::exception& error) {
  return example::report(error);
}
