// Trains a classifier or a regressor on a table, under a recipe, and reports on rows that it has not seen:
//
//   train_csv flowers.csv --target species --optimizer SGD --learning_rate 0.1 --num_epochs 50

#include <cmath>
#include <cstdio>
#include <set>
#include <xgrad/xgrad.hpp>

#include "support/resume.hpp"
#include "support/table_flags.hpp"

namespace xg = xgrad;
namespace io = xg::io;
namespace nn = xg::nn;
namespace train = xg::train;

namespace {

constexpr std::size_t most_categories = 64;

std::size_t distinct_cells(const io::Table& table, const std::string& column) {
  const std::vector<std::string> cells = table.text(column);
  return std::set(cells.begin(), cells.end()).size();
}

/// Numbers as they are, with NaN where one is missing, and text as one input for each category.
xg::Tensor read_inputs(const io::Table& table, const std::vector<std::string>& left_out) {
  std::set<std::int64_t> skipped;
  for (const std::string& name : left_out) {
    if (!table.find(name)) throw xg::Error("there is no column '" + name + "' to ignore");
    skipped.insert(*table.find(name));
  }
  std::vector<xg::Tensor> inputs;
  for (const std::string& column : table.columns()) {
    if (skipped.contains(*table.find(column))) continue;
    if (column == "Unnamed: 0") {
      std::printf("left out: the first column, which has no name and may be an index\n");
    } else if (table.is_numeric(column)) {
      inputs.push_back(table.numbers({column}, {.dtype = xg::float64, .missing = NAN}));
      if (inputs.back().isinf().any().item<bool>()) throw xg::Error("the column '" + column + "' holds an infinity");
      const auto gaps = inputs.back().isnan().sum().item<long long>();
      if (gaps > 0) std::printf("%s: the mean stands in for %lld missing values\n", column.c_str(), gaps);
    } else if (distinct_cells(table, column) <= std::min<std::size_t>(most_categories, table.size() / 2)) {
      inputs.push_back(xg::one_hot(table.classes(column, {.missing = ""}).indices).to(xg::float64));
      std::printf("%s: text, read as %d categories\n", column.c_str(), static_cast<int>(inputs.back().size(1)));
    } else {
      std::printf("left out: %s, whose text is too varied to be categories\n", column.c_str());
    }
  }
  if (inputs.empty()) throw xg::Error("no column is left to learn from");
  return xg::cat(inputs, 1);
}

/// The mean and the deviation of each column, over the values that are there.
std::pair<xg::Tensor, xg::Tensor> moments(const xg::Tensor& x) {
  const xg::Tensor count = (~x.isnan()).sum(0).clamp(1);
  const xg::Tensor mean = x.masked_fill(x.isnan(), 0).sum(0) / count;
  const xg::Tensor deviation = ((x - mean).masked_fill(x.isnan(), 0).square().sum(0) / count).sqrt();
  return {mean, deviation.masked_fill(deviation <= 1e-12 * mean.abs(), 1)};
}

/// Text, or a few whole numbers that recur, are classes.
bool looks_like_classes(const io::Table& table, const std::string& column) {
  if (!table.is_numeric(column)) return true;
  const xg::Tensor values = table.numbers(column, {.dtype = xg::float64});
  return values.equal(values.round()) && distinct_cells(table, column) <= std::min<std::size_t>(10, table.size() / 3);
}

}  // namespace

int main(int argc, char** argv) try {
  std::string target, task, log_dir;
  std::vector<std::string> ignored;
  std::int64_t batch_size = 32, width = 64, seed = 0;
  double held_out = 0.2;
  example::Flags flags("Trains a classifier or a regressor on a CSV or TSV file.");
  example::TableFlags file(flags);
  flags.require("--target", &target, "The column to predict");
  flags.add("--task", &task, "classify or regress; by default it follows the target's values");
  flags.add("--ignore", &ignored, "Columns to leave out");
  flags.add("--held-out", &held_out, "The share of the rows to report on");
  flags.add("--batch-size", &batch_size, "Rows in a step");
  flags.add("--width", &width, "Units in each of the two hidden layers");
  flags.add("--seed", &seed, "Seeds the split, the weights and the order");
  flags.add("--log-dir", &log_dir, "A folder for TensorBoard's events and log.csv");
  example::Resume resume(flags, "train_csv.pt");
  train::Recipe recipe{.num_epochs = 100};
  const std::vector<std::string> others = recipe.read_known_flags({argv + 1, argv + argc});
  flags.parse(others, recipe.flags_help());
  if (!task.empty() && task != "classify" && task != "regress") throw xg::Error("--task is classify or regress");
  if (!(held_out > 0 && held_out < 1)) throw xg::Error("--held-out must lie between 0 and 1");

  const io::Table table = file.read();
  const bool classify = task.empty() ? looks_like_classes(table, target) : task == "classify";
  xg::Tensor y = classify ? table.classes(target).indices : table.numbers({target}, {.dtype = xg::float64});
  if (!y.isfinite().all().item<bool>()) throw xg::Error("the target holds an infinity");
  const std::int64_t outputs = classify ? y.max().item<std::int64_t>() + 1 : 1;
  ignored.push_back(target);
  xg::Tensor x = read_inputs(table, ignored);

  xg::manual_seed(seed);
  const auto [fit, test] = train::random_split(train::TensorDataset(x), {1 - held_out, held_out});
  if (fit.size() == 0 || test.size() == 0) throw xg::Error("there are too few rows to hold that share of them out");
  std::printf("%lld rows to train on and %lld held out; %lld inputs; %s\n", static_cast<long long>(fit.size()),
              static_cast<long long>(test.size()), static_cast<long long>(x.size(1)),
              classify ? (std::to_string(outputs) + " classes").c_str() : "regression");
  std::fflush(stdout);

  // Only the training rows set the scale, so that nothing leaks from the others.
  const auto [mean, deviation] = moments(x[fit.indices()]);
  x = ((x - mean) / deviation).masked_fill(x.isnan(), 0).to(xg::float32);
  const auto [y_mean, y_deviation] = moments(y[fit.indices()].to(xg::float64));
  if (!classify) y = ((y - y_mean) / y_deviation).to(xg::float32);

  nn::Sequential model{nn::Linear(x.size(1), width), nn::ReLU(), nn::Linear(width, width), nn::ReLU(),
                       nn::Linear(width, outputs)};
  train::DataLoader loader(train::TensorDataset(x[fit.indices()], y[fit.indices()]),
                           {.batch_size = batch_size, .shuffle = true});
  const auto opt = recipe.load_optimizer(model.parameters());
  auto scheduler = recipe.load_scheduler(opt, loader.size());
  resume.start({{"model", model}, {"optimizer", *opt}, {"scheduler", scheduler}, {"loader", loader}});

  const std::int64_t first = scheduler.last_epoch();
  const std::int64_t steps = recipe.num_epochs.value_or(1) * loader.size();
  std::optional<train::SummaryWriter> board;
  std::optional<train::CsvLogger> log;
  if (!log_dir.empty()) {
    board.emplace(log_dir, train::LogOptions{.purge_step = first});
    log.emplace(log_dir + "/log.csv", train::LogOptions{.purge_step = first});
  }
  train::ProgressBar bar(steps, {.initial = first});
  for (std::int64_t step = first; step < steps; ++step) {
    const auto batch = loader.next();
    const double loss = opt->step([&] {  // as a closure, so that any optimizer will do
                             opt->zero_grad();
                             xg::Tensor value = classify ? nn::cross_entropy(model(batch[0]), batch[1])
                                                         : nn::mse_loss(model(batch[0]), batch[1]);
                             value.backward();
                             return value;
                           })
                            .item<double>();
    if (!std::isfinite(loss)) throw xg::Error("the loss is no longer finite; try a lower --learning_rate");
    scheduler.step();
    bar.update({{"loss", loss}});
    if (board) board->add_scalar("loss", loss, step);
    if (log) log->add_scalar("loss", loss, step);
    if (resume.interrupted()) return resume.save_and_stop();
  }
  bar.close();

  const xg::optim::EvalWeightsGuard eval_weights(*opt);
  const xg::NoGradGuard no_grad;
  const xg::Tensor predicted = model(x[test.indices()]);
  const xg::Tensor actual = y[test.indices()];
  if (classify) {
    const xg::Tensor commonest = xg::one_hot(y[fit.indices()]).sum(0).argmax();
    const auto percent = [&](const xg::Tensor& guess) {
      return 100 * (guess == actual).to(xg::float64).mean().item<double>();
    };
    std::printf("held-out accuracy %.2f%% (the commonest class: %.2f%%)\n", percent(predicted.argmax(1)),
                percent(commonest));
  } else {
    const auto rmse = [scale = y_deviation](const xg::Tensor& error) {
      return (error.square().mean().sqrt() * scale).item<double>();
    };
    std::printf("held-out RMSE %.4g (the mean: %.4g)\n", rmse(predicted - actual), rmse(actual));
  }
} catch (const std::exception& error) {
  return example::report(error);
}
