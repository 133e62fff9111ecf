// The public names of optim/, schedule/, io/, train/ and distributed/. See api.hpp.

#include <xgrad/distributed.hpp>

#include "api.hpp"

using xg::State;
using xg::Tensor;

namespace {

Tensor weight() {
  Tensor w = xg::ones({2, 2}, {.requires_grad = true});
  w.set_grad(xg::ones({2, 2}));
  return w;
}

template <class... Optimizers>
void step_each() {
  const auto step = [](optim::Optimizer&& opt) {
    const Tensor w = opt.param_groups()[0].params()[0];
    opt.step([&] { return w.sum(); });
    expect(opt.name().c_str(), w.max().item<double>() < 1);
  };
  (step(Optimizers({weight()}, typename Optimizers::Options{})), ...);
  (step(Optimizers(std::vector{weight()})), ...);
}

struct Rule {
  static constexpr const char* name = "Rule";
  struct Options {
    double lr = 0.1;
    std::array<double, 2> pair{0.5, 0.5};
    std::string choice = "a";
  };
  static optim::Fields fields(Options& o) {
    return {
        optim::Field("lr", o.lr, optim::positive), {"pair", o.pair, optim::zero_to_one}, {"choice", o.choice, {"a"}}};
  }
  static const char* conflict(const Options& /*o*/) { return nullptr; }
  static optim::StateLayout state(const Options& /*o*/) {
    optim::StateLayout layout{optim::Buffer{"sum"}};
    layout.scalars[0] = "calls";
    layout.counts_steps = layout.buffers[0].name != nullptr;
    return layout;
  }
  Rule(const Options& o, std::int64_t step, optim::Scalars& scalars) : lr(o.lr / optim::bias_correction(0.5, step)) {
    ++scalars[0];
  }
  template <class P>
  void update(P& p, P g, P& sum) const {
    sum += lerp(abs(g), sqrt(exp(g)), 0.5);
    p -= lr * select((g > 0) & !(g == 2), min(sign(g), max(sum, g)), -g / 2);
  }
  double lr;
};

class Normalised : public optim::Tensorwise {
 public:
  using Options = Rule::Options;
  explicit Normalised(const optim::Params& params, const Options& options = {})
      : Tensorwise(params, optim::OptionSet::of<Rule>(options)) {}

 private:
  optim::StateLayout layout(const optim::ParamGroup& /*group*/, const Tensor& /*p*/) const override {
    return {{"sum"}};
  }
  void update(const std::vector<Update>& updates) override {
    for (const Update& each : updates) {
      each.param -= each.group.as<Options>().lr * each.state[0].add_(each.grad) / each.grad.norm() / each.step;
    }
  }
};

class Halving : public optim::Optimizer {
 public:
  using Options = Rule::Options;
  explicit Halving(const optim::Params& params, const Options& options = {})
      : Optimizer(params, optim::OptionSet::of<Rule>(options)) {}

 private:
  Tensor take_step(const Closure& /*closure*/) override { return param_groups()[0].params()[0] /= 2; }
  void admit(optim::ParamGroup& group) override { Optimizer::admit(group); }
  State save() const override { return Optimizer::save(); }
  std::function<void()> stage_load(const State& state) override { return Optimizer::stage_load(state); }
  Tensor eval_weight(const optim::ParamGroup& group, std::size_t i) const override { return group.params()[i]; }
};

}  // namespace

TEST_CASE("optimizers") {
  using namespace optim;
  step_each<AdaBelief, Adadelta, Adafactor, Adagrad, Adam, Adamax, AdamW, AdamWeightDecayX, AdEMAMix, ASGD, DiffGrad,
            LAMB, LBFGS, Lion, Muon, NAdam, Prodigy, RAdam, RMSprop, Rprop, ScheduleFreeAdamW, SGD, Yogi,
            Elementwise<Rule>, Normalised, Halving>();
  EXPECT(Prodigy({weight()}).d() == 1e-6 && AdamWeightDecayX({weight()}).global_step() == 0);
  EXPECT(non_negative.low == below_one.low && names().size() >= 23 && default_options("SGD").has("momentum"));

  const nn::Linear model(2, 2);
  const Settings settings{Setting{"lr", 0.5}, {"betas", {0.8, 0.9}}, {"max_grad_norm", std::nullopt}};
  Lookahead opt(make("Adam", decay_groups(model.named_parameters()), settings), {.k = 2});
  opt.add_param_group(Group{weight(), {{"lr", 0.25}}});
  ParamGroup& group = opt.param_groups()[0];
  group.set_lr(group.lr() * opt.defaults().lr());
  group.set("amsgrad", true);
  group.set(group.settings());
  const OptionValue betas = group.get("betas");
  EXPECT(group.get("lr") == 0.25 && betas[1] == 0.9 && betas.has_value() && OptionValue("a").string() == "a");
  EXPECT(group.param_names()[0] == "weight" && decay_groups(model.parameters()).size() == 2);
  opt.step();
  opt.zero_grad(/*set_to_none=*/false);
  opt.load_state_dict(opt.state_dict());
  std::ostringstream text;
  text << betas << opt;
  EXPECT(text.str() == to_string(betas) + opt.repr() && opt.skipped_steps() == 0);
  EXPECT(opt.options().k == 2 && opt.inner().name() == "Adam" && Lookahead(SGD({weight()})).name() == "Lookahead(SGD)");
  { const EvalWeightsGuard slow(opt); }

  const Tensor w = weight();
  clip_grad_value_({w}, 0.5);
  EXPECT(clip_grad_norm_({w}, 1) == 1);
  WeightAverage average({w}, {.decay = 0.5});
  average.update();
  average.load_state_dict(average.state_dict());
  ema_update_({w}, {xg::zeros_like(w)}, 0.5);
  const EvalWeightsGuard averaged(average);
  EXPECT(average.n_averaged() == 1 && average.averages()[0].equal(w));
}

TEST_CASE("schedules") {
  using namespace schedule;
  const auto one = [](std::int64_t /*step*/) { return 1.0; };
  const std::vector<Schedule> all{LambdaLR{one},
                                  MultiplicativeLR{one},
                                  StepLR{1},
                                  MultiStepLR{{1}},
                                  ConstantLR{1},
                                  LinearLR{1},
                                  ExponentialLR{0.5},
                                  PolynomialLR{},
                                  CosineAnnealingLR{1},
                                  CosineAnnealingWarmRestarts{1},
                                  InverseSqrt{},
                                  WarmupCosine{.cycle_iters = 1},
                                  WarmupStableDecay{.total_iters = 1},
                                  CyclicLR{.base_lr = 1, .max_lr = 2},
                                  OneCycleLR{.total_steps = 10, .div_factor = 1},
                                  SequentialLR({StepLR{1}, StepLR{2}}, {3}),
                                  ChainedScheduler{StepLR{1}, StepLR{2}},
                                  [](std::int64_t /*step*/, double base) { return base; }};
  for (const Schedule& each : all) EXPECT(each(0) == 1 && each.momentum(0).value_or(0) < 1);
  const BaseRate base(0.5, 0, 1, 1);
  EXPECT(base == base.lr && base.group < base.groups && base.share == 1 && PerGroup{1, 2}.values().size() == 2);
  EXPECT(MultiplicativeLR{one}.memoized()(1, base) == 0.5);

  optim::SGD opt({weight()}, {.lr = 1});
  Scheduler scheduler(opt, ExponentialLR{0.5}, {.option = "lr"});
  scheduler.step();
  scheduler.load_state_dict(scheduler.state_dict());
  ReduceLROnPlateau plateau(opt, {.factor = 0.5, .patience = 0});
  plateau.step(1.0);
  plateau.step(xg::ones({}));
  plateau.load_state_dict(plateau.state_dict());
  EXPECT(scheduler.last_epoch() == 1 && scheduler.get_last_lr()[0] == 0.25 && plateau.get_last_lr()[0] == 0.25);
}

TEST_CASE("files") {
  const test::Folder folder;
  const Tensor x = xg::arange(3);
  io::save(folder / "x.pt", {{"x", x}}, {.durable = false});
  SAME(io::load(folder / "x.pt", {.metadata = true})["x"].tensor(), x);
  for (const io::Format format : {io::Format::pytorch, io::Format::safetensors, io::Format::npy, io::Format::npz}) {
    std::stringstream stream;
    io::save(stream, format == io::Format::npy ? State(x) : State{{"x", x}}, {.format = format});
    EXPECT(io::load(stream).is_tensor() == (format == io::Format::npy));
  }
  test::write_file(folder / "x.idx", {0, 0, 8, 1, 0, 0, 0, 3, 0, 1, 2});
  std::ifstream idx(folder / "x.idx");
  SAME(io::read_idx(folder / "x.idx"), io::read_idx(idx));

  test::write_file(folder / "x.csv", "size,kind\n1,a\n2,b\n");
  std::ifstream csv(folder / "x.csv");
  const io::Table table = io::read_csv(csv, {.sep = ','});
  EXPECT(io::read_csv(folder / "x.csv").size() == 2 && table.find("kind") == 1 && table.is_numeric("size"));
  SAME(table.numbers({"size"}), table.numbers(std::vector{table.columns()[0]}));
  const io::Classes kinds = table.classes("kind");
  SAME(kinds.indices + 1, table.numbers("size"));
  EXPECT(kinds.names == table.text("kind"));
}

TEST_CASE("what a training loop needs") {
  const test::Folder folder;
  const train::TensorDataset data{xg::arange(4), xg::ones({4})};
  static_assert(train::Dataset<std::vector<Tensor>> && train::Stateful<nn::Linear>);
  const auto [fit, held_out] = train::random_split(data, {0.5, 0.5});
  SAME(train::Subset(data, fit.indices()).batch(xg::arange(2))[0], Tensor(data.tensors()[0][fit.indices()]));
  train::DataLoader loader(held_out, {.batch_size = 2});
  const decltype(loader)::Batch first = loader.next();
  const decltype(loader)::Iterator end = loader.end();
  for (auto at = loader.begin(); at != end; ++at) SAME((*at)[0], first[0]);
  EXPECT(loader.size() == 1 && loader.epoch() == 1 && loader.position() == 0 && loader.dataset().size() == 2);

  test::write_file(folder / "recipe.json", R"({"optimizer": "SGD"})");
  train::Recipe recipe{.silent = true};
  recipe.read_json(folder / "recipe.json");
  recipe.set("momentum", "0.5");
  recipe.read_flags(2, std::array{"program", "--learning_rate=2"}.data());
  EXPECT(recipe.read_known_flags({"--mine"}).size() == 1 && !recipe.flags_help().empty());
  const std::unique_ptr<optim::Optimizer> opt = recipe.load_optimizer({weight()});
  EXPECT(recipe.load_scheduler(opt, 10).get_last_lr() == recipe.load_scheduler(*opt).get_last_lr());

  int count = 1;
  std::string note;
  Tensor values = xg::ones({1});
  State extra;
  const xg::Generator generator;
  train::Checkpoint checkpoint{{"opt", *opt}, {"loader", loader}, {"count", count}, {"note", note}, {"values", values}};
  checkpoint.add(train::Checkpoint::Part("extra", extra));
  checkpoint.add({"generator", generator});
  checkpoint.save(folder / "run.pt");
  count = 2;
  checkpoint.load_state_dict(checkpoint.state_dict());
  checkpoint.load(folder / "run.pt");
  EXPECT(count == 1 && train::Checkpoint::format_version >= 1 && train::is_main_process());

  std::ostringstream shown;
  train::ProgressBar bar(2, {.file = &shown});
  bar.update(train::ProgressBar::Metrics{{"loss", 1.0}}, 2);
  bar.write("a line");
  bar.close();
  train::save_plot(shown, {{"loss", {2.0, 1.0}}});
  train::save_plot(folder / "loss.svg", {{"loss", {2.0, 1.0}}}, {.logy = true});
  train::CsvLogger(folder / "log.csv").add_scalar("loss", 1, 0);
  train::SummaryWriter(folder / "board", {.purge_step = 0}).add_scalar("loss", 1, 0);
  EXPECT(folder.files() == 5 && shown.str().find("<svg") != std::string::npos);
}

// These need MPI to link, so they are only compiled.
namespace dist = xg::distributed;
static_assert(requires(const dist::World& world, const dist::DataParallel& parallel, nn::Linear& model,
                       const dist::Sharded& sharded, optim::SGD& sgd, std::unique_ptr<optim::Optimizer>& owned) {
  dist::World();
  world.rank() + world.size() + world.place().rank + world.all_reduce(1.0, dist::ReduceOp::avg);
  world.barrier();
  world.broadcast(model.weight, 0);
  world.all_reduce(model.weight, dist::ReduceOp::sum);
  dist::ReduceOp::min != dist::ReduceOp::max;
  dist::DataParallel(model, world).broadcast_buffers();
  dist::NoSyncGuard(parallel, true);
  dist::Sharded(std::move(sgd), world).step();
  dist::Sharded(std::move(owned), world);
  sharded.inner().name();
});
