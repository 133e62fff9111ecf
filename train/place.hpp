#pragma once

namespace xgrad::train {

/// Where a process stands among those that train together.
struct Place {
  int rank = 0;
  int size = 1;
};

}  // namespace xgrad::train

namespace xgrad::detail {
/// Set by `distributed::World` while it lives. The attribute keeps a caller built with hidden visibility from getting a
/// copy of its own.
[[gnu::visibility("default")]] inline constinit train::Place process_place;
}  // namespace xgrad::detail

namespace xgrad::train {

/// False on every rank of a distributed run but the first. Progress bars, logs, plots, checkpoints and the recipe
/// write nothing there.
inline bool is_main_process() { return detail::process_place.rank == 0; }

}  // namespace xgrad::train
