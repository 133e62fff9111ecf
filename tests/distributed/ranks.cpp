// Every rank runs every test. Each also trains the single-process model that it is compared with.

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <xgrad/distributed.hpp>
#include <xgrad/xgrad.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
namespace optim = xg::optim;
namespace train = xg::train;
using test::distance;
using xg::Tensor;
using xg::distributed::DataParallel;
using xg::distributed::ReduceOp;
using xg::distributed::Sharded;
using xg::distributed::World;
using AnyOptimizer = std::unique_ptr<optim::Optimizer>;

/// It has three parameters, so one of four ranks gets no share.
nn::Sequential make_mlp(int seed) {
  xg::manual_seed(seed);
  return nn::Sequential{nn::Linear(4, 8), nn::Tanh(), nn::Linear(8, 2, {.bias = false})};
}

AnyOptimizer make_optimizer(const std::string& name, const nn::Module& model) {
  // A matrix of low rank has no one basis, so SOAP's would depend on the rounding of the gradients.
  if (name == "SOAP")
    return optim::make(name, model.parameters(), {{"precondition_frequency", 4}, {"max_precond_dim", 4}});
  if (name != "Lookahead") return optim::make(name, model.named_parameters(), {{"lr", 0.01}, {"weight_decay", 0.1}});
  return std::make_unique<optim::Lookahead>(make_optimizer("AdamW", model), optim::LookaheadOptions{.k = 4});
}

/// The loss on one rank's part of the 12 samples of a step.
Tensor loss_on(nn::Layer& model, int step, train::Place place) {
  const Tensor all = xg::randn({12, 4}, {.generator = xg::Generator(step), .dtype = model.parameters()[0].dtype()});
  const Tensor x = all.chunk(place.size)[place.rank];
  return nn::mse_loss(model(x), x.narrow(1, 0, 2).sin());
}

void take_steps(nn::Layer& model, optim::Optimizer& opt, int first, int last, train::Place place) {
  for (int step = first; step < last; ++step) {
    opt.step([&] {
      opt.zero_grad();
      Tensor loss = loss_on(model, step, place);
      loss.backward();
      return loss;
    });
  }
}

Tensor flat(const nn::Module& model, bool gradients = false) {
  std::vector<Tensor> parts;
  for (const Tensor& param : model.parameters()) parts.push_back((gradients ? param.grad() : param).detach().flatten());
  return xg::cat(parts);
}

bool same_on_all_ranks(const World& world, const Tensor& x) {
  const Tensor first = x.detach().clone();
  world.broadcast(first);
  return test::same_bits(x, first);
}

}  // namespace

TEST_CASE("a World broadcasts and reduces") {
  const World world;
  const double n = world.size();
  const double rank = world.rank();
  CHECK(world.all_reduce(rank + 1) == n * (n + 1) / 2);
  CHECK(world.all_reduce(rank, ReduceOp::avg) == (n - 1) / 2);
  CHECK(world.all_reduce(rank + 1, ReduceOp::min) == 1);
  CHECK(std::isnan(world.all_reduce(rank == n - 1 ? NAN : 1, ReduceOp::max)));
  for (const xg::DType dtype : {xg::uint8, xg::int64, xg::bfloat16, xg::float32}) {
    const Tensor x = xg::full({2, 2}, rank + 1, {.dtype = dtype});
    world.all_reduce(x.t()[0]);
    world.broadcast(x.t()[1], world.size() - 1);
    CHECK(distance(x, {n * (n + 1) / 2, n, n * (n + 1) / 2, n}) == 0);
  }
  world.all_reduce(xg::zeros({0}));
  CHECK_ERROR("rank 9 is out of range", world.broadcast(xg::zeros({1}), 9));
  CHECK_ERROR("avg needs floats", world.all_reduce(xg::arange(2), ReduceOp::avg));
  CHECK_ERROR("one already", World());
}

TEST_CASE("ranks on one machine divide its cores") {
  const bool is_fixed = std::getenv("XGRAD_NUM_THREADS") != nullptr || std::getenv("OMP_NUM_THREADS") != nullptr;
  test::with_threads(12, [&] {
    const World world;
    CHECK(xg::get_num_threads() == (is_fixed ? 12 : 12 / world.size()));
  });
}

TEST_CASE("ranks follow one process with the whole batch, sharded or not") {
  const World world;
  for (const std::string name :
       {"AdamW", "AdamWeightDecayX", "Lookahead", "Muon", "LAMB", "SOAP", "MARS", "SAM(AdamW)"}) {
    nn::Sequential alone = make_mlp(0);
    take_steps(alone, *make_optimizer(name, alone), 0, 30, {});
    for (const bool sharded : {false, true}) {
      INFO(name << (sharded ? ", sharded" : ""));
      nn::Sequential model = make_mlp(world.rank());
      const DataParallel parallel(model, world);
      AnyOptimizer opt = make_optimizer(name, model);
      if (sharded) opt = std::make_unique<Sharded>(std::move(opt), world);
      take_steps(model, *opt, 0, 30, world.place());
      CHECK(distance(flat(model), flat(alone)) < 1e-5);
      CHECK(same_on_all_ranks(world, flat(model)));
    }
  }
}

TEST_CASE("a sharded state is the whole optimizer's, and each rank keeps a share") {
  const World world;
  for (const std::string name : {"AdamW", "AdamWeightDecayX", "Lookahead", "SOAP", "Shampoo", "SAM(Adan)"}) {
    INFO(name);
    nn::Sequential alone = make_mlp(0);
    take_steps(alone, *make_optimizer(name, alone), 0, 15, {});

    nn::Sequential model = make_mlp(0);
    AnyOptimizer plain = make_optimizer(name, model);
    take_steps(model, *plain, 0, 3, {});
    Sharded wrapped_late(std::move(plain), world);
    take_steps(model, wrapped_late, 3, 6, {});
    plain = make_optimizer(name, model);
    plain->load_state_dict(wrapped_late.state_dict());
    take_steps(model, *plain, 6, 10, {});
    Sharded loaded(make_optimizer(name, model), world);
    loaded.load_state_dict(plain->state_dict());
    take_steps(model, loaded, 10, 15, {});
    CHECK(test::same_bits(flat(model), flat(alone)));

    const char* key = name == "Lookahead" ? "fast_state" : "state";
    const auto own = static_cast<double>(loaded.inner().state_dict()[key].size());
    CHECK(world.all_reduce(own) == static_cast<double>(loaded.state_dict()[key].size()));
  }
}

TEST_CASE("ranks with a sparse embedding follow one process") {
  const World world;
  const auto run = [&](const char* name, bool together) {
    xg::manual_seed(0);
    nn::Embedding table(40, 3, {.sparse = true});
    std::optional<DataParallel> parallel;
    if (together) parallel.emplace(table, world);
    const AnyOptimizer opt = optim::make(name, table.parameters(), {{"lr", 0.1}});
    for (int step = 0; step < 8; ++step) {
      const Tensor rows = xg::randint(40, {12}, {.generator = xg::Generator(step)});
      opt->zero_grad();
      table(together ? rows.chunk(world.size())[world.rank()] : rows).sin().mean().backward();
      opt->step();
    }
    return flat(table);
  };
  for (const char* name : {"SparseAdam", "SGD", "Adagrad"}) CHECK(distance(run(name, true), run(name, false)) < 1e-5);
}

TEST_CASE("ranks round stochastically alike, sharded or not, whatever their seeds") {
  const World world;
  const auto run = [&](bool sharded) {
    nn::Sequential model = make_mlp(world.rank());
    model.to(xg::bfloat16);
    const DataParallel parallel(model, world);
    AnyOptimizer opt = optim::make("AdamW", model.parameters(), {{"stochastic_rounding", true}});
    if (sharded) opt = std::make_unique<Sharded>(std::move(opt), world);
    take_steps(model, *opt, 0, 5, world.place());
    opt->load_state_dict(opt->state_dict());
    take_steps(model, *opt, 5, 10, world.place());
    return flat(model);
  };
  const Tensor replicated = run(false);
  CHECK(same_on_all_ranks(world, replicated));
  CHECK(test::same_bits(run(true), replicated));
}

TEST_CASE("Sharded takes a scheduler, a new group, clipping and evaluation weights") {
  const World world;
  const auto run = [&](bool together) {
    nn::Sequential model = make_mlp(0);
    std::optional<DataParallel> parallel;
    const std::vector<Tensor> params = model.parameters();
    AnyOptimizer opt = std::make_unique<optim::Lookahead>(optim::SGD({params[0]}, {.lr = 0.5, .momentum = 0.9}));
    if (together) {
      parallel.emplace(model, world);
      opt = std::make_unique<Sharded>(std::move(opt), world);
    }
    xg::schedule::Scheduler scheduler(*opt, xg::schedule::StepLR{.step_size = 3, .gamma = 0.5});
    for (int step = 0; step < 9; ++step) {
      if (step == 2) opt->add_param_group({params[1], params[2]});
      model.zero_grad();
      loss_on(model, step, together ? world.place() : train::Place()).backward();
      optim::clip_grad_norm_(params, 0.1);
      opt->step();
      scheduler.step();
    }
    const Tensor fast = flat(model);
    const optim::EvalWeightsGuard slow(*opt);
    return xg::cat({fast, flat(model)});
  };
  CHECK(distance(run(true), run(false)) < 1e-6);
}

TEST_CASE("Sharded refuses what it cannot share out, and a bad state on every rank") {
  const World world;
  nn::Sequential model = make_mlp(0);
  CHECK_ERROR("LBFGS updates each parameter from all the others", Sharded(optim::LBFGS(model.parameters()), world));
  CHECK_ERROR("outermost", optim::Lookahead(Sharded(optim::AdamW(model.parameters()), world)));
  Sharded opt(optim::AdamW(model.parameters()), world);
  take_steps(model, opt, 0, 1, {});
  xg::State state = opt.state_dict();
  state["param_groups"][0]["lr"] = 0.5;
  state["state"][1]["exp_avg"] = xg::zeros({1});
  CHECK_ERROR("state[1]['exp_avg']", opt.load_state_dict(state));
  CHECK(opt.param_groups()[0].lr() == 1e-3);
}

TEST_CASE("gradients accumulate without traffic under NoSyncGuard") {
  const World world;
  nn::Sequential alone = make_mlp(0);
  nn::Sequential model = make_mlp(0);
  const DataParallel parallel(model, world);
  for (int step = 0; step < 4; ++step) {
    loss_on(alone, step, {}).backward();
    const xg::distributed::NoSyncGuard quiet(parallel, step % 2 == 0);
    loss_on(model, step, world.place()).backward();
    // One rank alone would be an error if any of this sent anything.
    if (step == 0 && world.rank() == 0) (0 * loss_on(model, step, {})).backward();
    if (world.rank() == 0) xg::grad(loss_on(model, step, {}), model.parameters());
  }
  CHECK(distance(flat(model, true), flat(alone, true)) < 1e-6);
}

TEST_CASE("of several NoSyncGuards the newest that lives decides, and at the end none does") {
  using xg::distributed::NoSyncGuard;
  const World world;
  const nn::Linear model(1, 1);
  const DataParallel parallel(model, world);
  const auto gradient = [&] {
    model.bias.set_grad({});
    (model.bias * world.rank()).sum().backward();
    return model.bias.grad().item<double>();
  };
  auto guard = std::make_unique<NoSyncGuard>(parallel);
  guard = std::make_unique<NoSyncGuard>(parallel);
  CHECK(gradient() == world.rank());
  guard.reset();
  CHECK(gradient() == (world.size() - 1) / 2.0);
}

TEST_CASE("Sharded goes on after groups are dropped and added, and the model is converted in a closure") {
  const World world;
  const auto run = [&](bool sharded) {
    nn::Sequential model = make_mlp(0);
    const std::vector<Tensor> params = model.parameters();
    AnyOptimizer opt = optim::make("Adam", {{params[0]}, {params[1], params[2]}});
    if (sharded) opt = std::make_unique<Sharded>(std::move(opt), world);
    take_steps(model, *opt, 0, 2, {});
    opt->param_groups().pop_front();
    take_steps(model, *opt, 2, 4, {});
    opt->step([&] {
      opt->add_param_group({params[0]});
      model.to(xg::float64);
      return Tensor();
    });
    opt->load_state_dict(opt->state_dict());
    take_steps(model, *opt, 4, 6, {});
    return flat(model);
  };
  CHECK(test::same_bits(run(true), run(false)));
}

TEST_CASE("unused, thawed, 16-bit and large parameters are averaged") {
  struct Mixed : nn::Module {
    Tensor& half = register_parameter("half", xg::ones({1}, {.dtype = xg::float16}));
    Tensor& large = register_parameter("large", xg::rand({300000}));
    Tensor& rare = register_parameter("rare", xg::ones({1}, {.dtype = xg::float64}));
    Tensor& unused = register_parameter("unused", xg::ones({1}));
    Tensor& frozen = register_parameter("frozen", xg::ones({1}), /*requires_grad=*/false);
    Tensor& count = register_buffer("count", xg::randint(1000, {1}));
  };
  const World world;
  xg::manual_seed(world.rank());
  const Mixed model;
  const DataParallel parallel(model, world);
  CHECK(same_on_all_ranks(world, model.large));
  CHECK(same_on_all_ranks(world, model.count));

  // Two such gradients would overflow float16.
  Tensor loss = (model.half.to(xg::float32) * 60000 + model.large.sum() * world.rank()).sum();
  if (world.rank() == world.size() - 1) loss = loss + 12 * model.rare.sum();
  loss.backward();
  CHECK(test::same_bits(model.half.grad(), xg::full_like(model.half, 60000)));
  CHECK(distance(model.large.grad(), xg::full({300000}, (world.size() - 1) / 2.0)) == 0);
  CHECK(distance(model.rare.grad(), {12.0 / world.size()}) == 0);
  CHECK((!model.unused.grad().defined() && !model.frozen.grad().defined()));

  (model.frozen.requires_grad_() * world.rank()).backward();
  CHECK(distance(model.frozen.grad(), {(world.size() - 1) / 2.0}) == 0);
  model.count += world.rank();
  parallel.broadcast_buffers();
  CHECK(same_on_all_ranks(world, model.count));
}

TEST_CASE("ranks that disagree each get an error that says how") {
  const World world;
  if (world.size() == 1) return world.barrier();
  const nn::Sequential model{nn::Linear(2, 2), nn::Linear(2, world.rank() == 1 ? 4 : 3)};
  CHECK_ERROR(
      "rank 0 has the parameter '1.weight' of float32 [3, 2], but rank 1 has the parameter '1.weight' of float32 [4, "
      "2]",
      DataParallel(model, world));
  CHECK_ERROR("rank 0 has a barrier, but rank 1 has an all_reduce (sum) of float32 [2]",
              world.rank() == 0 ? world.barrier() : world.all_reduce(xg::ones({2})));
}

TEST_CASE("the loader gives the ranks equal parts of one process's batches") {
  const World world;
  const train::TensorDataset data(xg::arange(31));
  xg::manual_seed(world.rank());
  train::DataLoader whole(data, {.batch_size = 12, .shuffle = true, .place = train::Place()});
  train::DataLoader part(data, {.batch_size = 12 / world.size(), .shuffle = true, .place = world.place()});
  CHECK(part.size() == 3);
  for (int step = 0; step < 6; ++step) {
    const auto [expected] = whole.next();
    const auto [own] = part.next();
    const Tensor seen = xg::one_hot(own, 31).sum(0);
    world.all_reduce(seen);
    CHECK(own.size(0) == (expected.size(0) + world.size() - 1) / world.size());
    CHECK((seen[expected] == 1).all().item<bool>());
    CHECK(part.position() == whole.position());
  }
}

TEST_CASE("only the main process prints and writes") {
  const World world;
  const auto folder = std::filesystem::temp_directory_path() / ("xgrad_rank_" + std::to_string(::getpid()));
  std::filesystem::create_directory(folder);
  const nn::Sequential model = make_mlp(0);
  std::ostringstream shown;
  train::ProgressBar(1, {.file = &shown}).update();
  train::CsvLogger(folder / "log.csv").add_scalar("loss", 1, 0);
  train::SummaryWriter(folder / "events").add_scalar("loss", 1, 0);
  train::save_plot(folder / "loss.svg", {{"loss", {1, 2}}});
  train::Checkpoint().save(folder / "run.pt");
  const std::ostringstream reported;
  std::streambuf* const console = std::cout.rdbuf(reported.rdbuf());
  train::Recipe().load_optimizer(model.parameters());
  std::cout.rdbuf(console);
  CHECK(shown.str().empty() == (world.rank() != 0));
  CHECK(reported.str().empty() == (world.rank() != 0));
  CHECK(std::distance(std::filesystem::directory_iterator(folder), {}) == (world.rank() == 0 ? 4 : 0));
  std::filesystem::remove_all(folder);
}
