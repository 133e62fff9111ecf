#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <xgrad/optim/make.hpp>
#include <xgrad/schedule/schedule.hpp>
#include <xgrad/train/internal/recipe_fields.hpp>
#include <xgrad/train/place.hpp>

namespace xgrad::detail {

std::vector<RecipeField> fields_of(train::Recipe& r) {
  using optim::below_one;
  constexpr optim::Range epochs{.low = 0, .high = 1e9};
  constexpr optim::Range whole_epochs{.low = 1, .high = 1e9};
  return {{"optimizer", &r.optimizer, "The optimizer, or SAM(NAME) for SAM around it", {}, optim::names()},
          {"learning_rate", &r.learning_rate, "The peak rate"},
          {"momentum", &r.momentum, "For optimizers that have a momentum"},
          {"weight_decay", &r.weight_decay, "For optimizers that have a weight decay"},
          {"beta1", &r.beta1, "The decay of the gradient's average", below_one},
          {"beta2", &r.beta2, "The decay of its square's average", below_one},
          {"eps", &r.eps, "Keeps a denominator from 0"},
          {"amsgrad", &r.amsgrad, "For Adam and AdamW"},
          {"rho", &r.rho, "SAM's radius, or Adadelta's decay"},
          {"precondition_frequency",
           &r.precondition_frequency,
           "SOAP and Shampoo: the steps between two decompositions",
           {.low = 1}},
          {"caution", &r.caution, "Drops the elements of a momentum that oppose the gradient"},
          {"stochastic_rounding", &r.stochastic_rounding, "Rounds 16-bit weights at random"},
          {"normuon", &r.normuon, "Muon: evens out the rows of its step"},
          {"num_epochs", &r.num_epochs, "The length of the run", whole_epochs},
          {"warmup_epochs", &r.warmup_epochs, "The length of the warm-up", epochs},
          {"warmup", &r.warmup, "The shape of the warm-up", {}, {"LinearLR", "none"}},
          {"scheduler",
           &r.scheduler,
           "What follows the warm-up",
           {},
           {"none", "StepLR", "ExponLR", "OneCycle", "Cosine", "WarmupStableDecay"}},
          {"step_size", &r.step_size, "StepLR: the epochs between two decays", whole_epochs},
          {"gamma", &r.gamma, "The factor of each decay: 0.1 for StepLR and 0.9 for ExponLR if unset", optim::positive},
          {"anneal_strategy", &r.anneal_strategy, "OneCycle: its shape", {}, {"cos", "linear"}},
          {"cycle_momentum", &r.cycle_momentum, "OneCycle: whether it drives momentum or beta1"},
          {"base_momentum", &r.base_momentum, "OneCycle: the momentum at the peak rate", below_one},
          {"max_momentum", &r.max_momentum, "OneCycle: the momentum at both ends", below_one},
          {"decay_epochs", &r.decay_epochs,
           "WarmupStableDecay: the length of the cool-down; a fifth of the run if unset", epochs},
          {"decay_type", &r.decay_type, "WarmupStableDecay: its shape", {}, {"linear", "cosine", "1-sqrt"}},
          {"silent", &r.silent, "Reports nothing"}};
}

void normalize(const RecipeField& field) {
  std::visit(
      [&]<class T>(T* member) {
        if constexpr (std::same_as<T, std::string>) {
          const auto inner =
              field.name == std::string_view("optimizer") ? optim::detail::name_inside_sam(*member) : std::nullopt;
          const auto found = std::ranges::find_if(field.choices, [&](const std::string& choice) {
            return optim::detail::same_name(member->empty() ? "none" : inner.value_or(*member), choice);
          });
          if (found == field.choices.end()) {
            fail("Recipe: {} must be one of {}, but is '{}'", field.name, optim::detail::listed(field.choices),
                 *member);
          }
          *member = inner ? "SAM(" + *found + ")" : *found;
        } else if (const std::optional<double> value = *member) {
          optim::detail::check_range("Recipe", field.name, *value, field.range);
        }
      },
      field.member);
}

}  // namespace xgrad::detail

namespace xgrad::train {
namespace {

using detail::fail;

Recipe normalized(Recipe recipe) {
  for (const detail::RecipeField& field : detail::fields_of(recipe)) detail::normalize(field);
  return recipe;
}

/// Says what `load` is about to make, and then that it has.
template <class Load>
auto reported(const Recipe& recipe, const char* kind, const std::string& what, const Load& load) {
  const bool speaks = !recipe.silent && is_main_process();
  const bool colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  const auto say = [&](const char* code, const std::string& line) {
    if (speaks) std::cout << (colour ? code + line + "\033[0m" : line) << '\n' << std::flush;
  };
  say("\033[36m", detail::message("Loading {}: {}", kind, what));
  auto loaded = load();
  say("\033[32m", detail::message("Loaded the {} successfully", kind));
  return loaded;
}

schedule::Schedule schedule_of(const Recipe& r, const optim::OptionSet& defaults,
                               std::optional<std::int64_t> loader_len) {
  using namespace schedule;
  const std::int64_t epoch = loader_len.value_or(1);
  optim::detail::check_range("Recipe", "loader_len", static_cast<double>(epoch), {.low = 1, .high = 1e9});
  const auto steps = [&](double epochs) -> std::int64_t { return std::llround(epochs * static_cast<double>(epoch)); };
  const auto run = static_cast<double>(r.num_epochs.value_or(0));
  if (r.num_epochs && r.warmup_epochs > run) {
    fail("Recipe: warmup_epochs must not exceed num_epochs, {}, but is {}", run, r.warmup_epochs);
  }
  const std::int64_t warmup = r.warmup == "none" ? 0 : steps(r.warmup_epochs);
  const LinearLR rise{.start_factor = 0, .total_iters = warmup};

  if (r.scheduler == "none") return rise;
  if (r.scheduler == "StepLR")
    return SequentialLR({rise, StepLR{r.step_size * epoch, r.gamma.value_or(0.1)}}, {warmup});
  if (r.scheduler == "ExponLR") return SequentialLR({rise, StepLR{epoch, r.gamma.value_or(0.9)}}, {warmup});

  if (!r.num_epochs) fail("Recipe: the scheduler {} needs num_epochs", r.scheduler);
  if (r.scheduler == "Cosine") return WarmupCosine{.warmup_iters = warmup, .cycle_iters = steps(run)};
  if (r.scheduler == "WarmupStableDecay") {
    const double room = run - (warmup > 0 ? r.warmup_epochs : 0);
    if (r.decay_epochs > room)
      fail("Recipe: decay_epochs must fit in the {} epochs after the warm-up, but is {}", room,
           r.decay_epochs.value_or(0));
    return WarmupStableDecay{.warmup_iters = warmup,
                             .decay_iters = std::min(steps(r.decay_epochs.value_or(run / 5)), steps(run) - warmup),
                             .total_iters = steps(run),
                             .decay_type = r.decay_type};
  }
  if (!loader_len) fail("Recipe: OneCycle counts batches, so load_scheduler needs loader_len");
  // From this recipe's own optimizer, each group peaks at its own rate.
  const double peak = r.learning_rate.value_or(defaults.lr());
  return OneCycleLR{.max_lr = peak == defaults.lr() ? PerGroup() : PerGroup(peak),
                    .total_steps = steps(run),
                    .pct_start = r.warmup_epochs / run,
                    .anneal_strategy = r.anneal_strategy,
                    .cycle_momentum = r.cycle_momentum && (defaults.has("momentum") || defaults.has("beta1")),
                    .base_momentum = r.base_momentum,
                    .max_momentum = r.max_momentum};
}

}  // namespace

std::unique_ptr<optim::Optimizer> Recipe::load_optimizer(const optim::Params& parameters) const {
  const std::string name = normalized(*this).optimizer;
  const optim::OptionSet known = optim::default_options(name);
  const std::optional<std::string_view> inner = optim::detail::name_inside_sam(name);
  optim::Settings settings;
  std::string what = name;
  const auto pass_on = [&](const char* option, const auto& value) {
    if (!value) return;
    const bool has = known.has(option) || (inner && option == std::string_view("rho"));
    what += detail::message(has ? ", {} {}" : ", which has no {} to set to {}", option, *value);
    if (has) settings.push_back({option, *value});
  };
  pass_on("lr", learning_rate);
  pass_on("momentum", momentum);
  pass_on("weight_decay", weight_decay);
  pass_on("beta1", beta1);
  pass_on("beta2", beta2);
  pass_on("amsgrad", amsgrad);
  pass_on("rho", rho);
  pass_on("precondition_frequency", precondition_frequency);
  pass_on("caution", caution);
  pass_on("stochastic_rounding", stochastic_rounding);
  pass_on("normuon", normuon);
  pass_on("eps", eps);
  // Of Adafactor's two, the first guards the denominator.
  if (eps && inner.value_or(name) == "Adafactor") settings.back().value = {eps, known.get("eps")[1]};
  return reported(*this, "optimizer", what, [&] { return optim::make(name, parameters, settings); });
}

schedule::Scheduler Recipe::load_scheduler(optim::Optimizer& target, std::optional<std::int64_t> loader_len) const {
  const Recipe recipe = normalized(*this);
  std::string what = recipe.scheduler == "none" ? "a constant rate" : recipe.scheduler;
  if (warmup_epochs > 0 && recipe.warmup != "none" && recipe.scheduler != "OneCycle") {
    what += detail::message(", after a {} warm-up over {} epochs", recipe.warmup, warmup_epochs);
  }
  what += loader_len ? ", stepped once a batch" : ", stepped once an epoch";
  return reported(*this, "scheduler", what,
                  [&] { return schedule::Scheduler(target, schedule_of(recipe, target.defaults(), loader_len)); });
}

schedule::Scheduler Recipe::load_scheduler(const std::unique_ptr<optim::Optimizer>& target,
                                           std::optional<std::int64_t> loader_len) const {
  if (!target) fail("Recipe: the optimizer is null");
  return load_scheduler(*target, loader_len);
}

}  // namespace xgrad::train
