#pragma once

#include <xgrad/schedule/scheduler.hpp>

namespace xgrad::train {

/// One flat configuration that makes an optimizer and its scheduler. Fill it in code, from flags or from a JSON file,
/// under the same names. With nothing set it is AdamW at a constant rate.
struct Recipe {
  /// Any name of `optim::make`. One with SAM, such as "SAM(AdamW)", needs `step(closure)`.
  std::string optimizer = "AdamW";
  /// These go to the optimizers that have them. One that is unset has that optimizer's default.
  std::optional<double> learning_rate{}, momentum{}, weight_decay{}, beta1{}, beta2{}, eps{};
  std::optional<bool> amsgrad{};

  std::optional<std::int64_t> num_epochs{};
  /// The length of the warm-up; 0 for none.
  double warmup_epochs = 0;
  /// "LinearLR": from 0 to the full rate. Or "none".
  std::string warmup = "LinearLR";
  /// "none", "StepLR", "ExponLR", "OneCycle", "Cosine" or "WarmupStableDecay".
  std::string scheduler = "none";
  /// For StepLR and ExponLR, in epochs from the end of the warm-up. `gamma` defaults to 0.1 and to 0.9.
  std::int64_t step_size = 10;
  std::optional<double> gamma{};
  /// For OneCycle.
  std::string anneal_strategy = "cos";
  bool cycle_momentum = true;
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  /// For WarmupStableDecay: the length of the cool-down (a fifth of the run if unset), and its shape.
  std::optional<double> decay_epochs{};
  std::string decay_type = "linear";
  /// Reports nothing.
  bool silent = false;
  /// These too go to the optimizers that have them. `rho` is SAM's, or else Adadelta's.
  std::optional<double> rho{};
  std::optional<std::int64_t> precondition_frequency{};
  std::optional<bool> caution{}, stochastic_rounding{}, normuon{};

  /// Makes the optimizer, and reports it.
  std::unique_ptr<optim::Optimizer> load_optimizer(const optim::Params& parameters) const;
  /// Makes the scheduler, and reports it. Given the batches in an epoch, it is stepped once a batch; otherwise once
  /// an epoch.
  schedule::Scheduler load_scheduler(optim::Optimizer& target, std::optional<std::int64_t> loader_len = {}) const;
  schedule::Scheduler load_scheduler(const std::unique_ptr<optim::Optimizer>& target,
                                     std::optional<std::int64_t> loader_len = {}) const;

  // Each of these changes only the fields that its input names, and on an error none.

  /// Sets a field from its text.
  void set(std::string_view field, std::string_view value);
  /// Reads a JSON object.
  void read_json(const std::string& path);
  /// Reads `--field VALUE` and `--field=VALUE`, over the file of a `--recipe FILE`. Any other argument is an error.
  /// `--help` prints `flags_help()` and ends the program.
  void read_flags(int argc, const char* const* argv);
  /// For a program with flags of its own: reads the recipe's from `arguments` (which lack the program's name), and
  /// returns the others in their order, `--help` among them.
  std::vector<std::string> read_known_flags(const std::vector<std::string>& arguments);
  /// The flags, each with its meaning and its present value.
  std::string flags_help() const;
};

}  // namespace xgrad::train
