// The checks that every row of the table goes through.

#include <cmath>
#include <xgrad/autograd/gradcheck.hpp>

#include "nn/table.hpp"

namespace {

using test::Tensors;
using xg::Tensor;

const xg::State& table_reference() {
  static const xg::State all = test::read_json("nn/reference/table.json");
  return all;
}

xg::Shape shape_of(const xg::State& list) {
  xg::Shape shape;
  for (const xg::State& size : list.elements()) shape.push_back(size.integer());
  return shape;
}

Tensor uniform(const xg::Shape& shape, const xg::Generator& generator) {
  return xg::rand(shape, {.generator = generator}).to(xg::float64);
}

Tensor drawn_input(const xg::State& spec, const xg::Generator& generator) {
  const Tensor u = uniform(shape_of(spec[1]), generator);
  if (spec[0].kind() == xg::State::Kind::integer) return (u * spec[0].integer()).to(xg::int64);
  if (spec[0].string() == "mask") return u < 0.25;
  return spec[0].string() == "real" ? u * 4 - 2 : u * 0.875 + 0.0625;
}

void check_sums(const Tensors& tensors, const std::vector<double>& expected, double tolerance) {
  REQUIRE(tensors.size() == expected.size());
  const xg::Generator generator(3);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    INFO("tensor " << i << " of shape " << tensors[i].shape());
    const Tensor terms = tensors[i].to(xg::float64) * (uniform(tensors[i].shape(), generator) + 0.5);
    CHECK(std::abs(terms.sum().item<double>() - expected[i]) <= tolerance * (1 + terms.abs().sum().item<double>()));
  }
}

/// Each tensor is within `tolerance` of the expected one, relative to that one's largest element or to 1.
void check_close(const Tensors& actual, const Tensors& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO("tensor " << i << " of shape " << expected[i].shape());
    REQUIRE(actual[i].shape() == expected[i].shape());
    if (expected[i].numel() == 0) continue;
    const Tensor wanted = expected[i].to(xg::float64);
    const double scale = std::max(1.0, wanted.abs().amax().item<double>());
    CHECK((actual[i].to(xg::float64) - wanted).abs().amax().item<double>() <= tolerance * scale);
  }
}

/// Another way to hold a tensor's values, or other values in its place.
using Arrange = std::function<Tensor(const Tensor&)>;

/// The same values, with the dimensions in reverse order in memory, gaps between elements, and an offset.
Tensor scattered(const Tensor& x) {
  xg::Dims reversed;
  for (std::int64_t d = x.dim() - 1; d >= 0; --d) reversed.push_back(d);
  if (x.dim() == 0) return xg::stack({x, x})[1];
  return xg::stack({xg::zeros_like(x.permute(reversed)), x.permute(reversed)}, -1).select(-1, 1).permute(reversed);
}

/// The same values in rows that are contiguous, but lie apart.
Tensor padded(const Tensor& x) { return x.dim() == 0 ? x : xg::cat({x, x}, -1).narrow(-1, x.size(-1), x.size(-1)); }

/// One row with one set of inputs, drawn as reference/table.py draws them.
struct Trial {
  const test::LayerRow& row;
  const xg::State& reference;
  xg::DType dtype = xg::float64;
  /// Applied to the inputs and to the output gradients.
  Arrange arrange{};
  bool create_graph = false;
  /// Only this one of the leaves requires a gradient.
  std::optional<std::size_t> only{};

  struct Prepared {
    test::Subject subject;
    Tensors inputs;
    Tensors leaves;
  };

  Tensor placed(const Tensor& x) const {
    const Tensor converted = x.is_floating_point() ? x.to(dtype) : x;
    return arrange ? arrange(converted).detach() : converted;
  }

  Prepared prepare() const {
    Prepared run{row.make(), {}, {}};
    run.subject.module->to(dtype);
    const xg::Generator generator(1);
    for (const xg::State& spec : reference["inputs"].elements()) {
      const Tensor& input = run.inputs.emplace_back(placed(drawn_input(spec, generator)));
      if (input.is_floating_point()) run.leaves.push_back(input.requires_grad_());
    }
    const xg::NoGradGuard no_grad;
    for (const Tensor& weight : run.subject.module->parameters()) {
      weight.copy_((uniform(weight.shape(), generator) * 2 - 1) / std::sqrt(weight[0].numel()));
      run.leaves.push_back(weight);
    }
    for (const Tensor& buffer : run.subject.module->buffers()) buffer.copy_(uniform(buffer.shape(), generator) + 1);
    return run;
  }

  /// The outputs, the gradients of the leaves, and the buffers.
  Tensors results() const {
    Prepared run = prepare();
    if (only) {
      for (const Tensor& leaf : run.leaves) leaf.requires_grad_(false);
      run.leaves = {run.leaves[*only].requires_grad_()};
    }
    return results_of(run, xg::Generator(2));
  }

  Tensors results_of(const Prepared& run, const xg::Generator& generator) const {
    Tensors all = run.subject.call(run.inputs);
    Tensors outputs;
    xg::GradOptions options{.create_graph = create_graph, .materialize_grads = true};
    for (const Tensor& y : all) {
      const Tensor gradient = placed(uniform(y.shape(), generator) * 2 - 1);
      if (!y.requires_grad()) continue;
      outputs.push_back(y);
      options.grad_outputs.push_back(gradient);
    }
    for (const Tensor& gradient : xg::grad(outputs, run.leaves, options)) all.push_back(gradient);
    for (const Tensor& buffer : run.subject.module->buffers()) all.push_back(buffer);
    for (Tensor& x : all) x = x.detach();
    return all;
  }

  std::int64_t size() const {
    std::int64_t count = 0;
    for (const Tensor& leaf : prepare().leaves) count += leaf.numel();
    return count;
  }
};

void for_each_trial(const std::function<void(Trial)>& body) {
  for (const test::LayerRow& row : test::layer_table()) {
    for (const xg::State& reference : table_reference()[row.name]["runs"].elements()) {
      std::string shapes;
      for (const xg::State& spec : reference["inputs"].elements()) shapes += " " + to_string(shape_of(spec[1]));
      INFO(row.name << " on" << shapes);
      CHECK_NOTHROW(body({row, reference}));
    }
  }
}

void check_against_pytorch(const Trial& trial, const Tensors& results) {
  const auto& shapes = trial.reference["shapes"].elements();
  for (std::size_t i = 0; i < shapes.size(); ++i) REQUIRE(results[i].shape() == shape_of(shapes[i]));
  // PyTorch's slope of `hardsigmoid` is a sixth in float32, whatever the dtype.
  check_sums(results, test::numbers(trial.reference["sums"]), trial.row.name == "Hardsigmoid" ? 1e-7 : 1e-11);
}

}  // namespace

TEST_CASE("every layer starts from PyTorch's weights, under its keys") {
  CHECK(test::layer_table().size() == table_reference().size());
  for (const test::LayerRow& row : test::layer_table()) {
    INFO(row.name);
    xg::manual_seed(0);
    const xg::State state = row.make().module->state_dict();
    const auto expected = table_reference()[row.name]["initial"].items();
    REQUIRE(state.size() == expected.size());
    Tensors tensors;
    std::vector<double> sums;
    for (const auto& [key, value] : state.items()) {
      CHECK(key.string() == expected[sums.size()].key.string());
      sums.push_back(expected[sums.size()].value.real());
      tensors.push_back(value.tensor());
    }
    check_sums(tensors, sums, 1e-6);
  }
}

TEST_CASE("every layer has PyTorch's values and gradients, on every SIMD target") {
  test::on_every_simd_target([] {
    for_each_trial([](Trial trial) {
      const Tensors exact = trial.results();
      check_against_pytorch(trial, exact);
      trial.dtype = xg::float32;
      check_close(trial.results(), exact, 2e-5);
    });
  });
}

TEST_CASE("every layer has the same gradients while its backward pass is recorded") {
  for_each_trial([](Trial trial) {
    trial.create_graph = true;
    check_against_pytorch(trial, trial.results());
  });
}

TEST_CASE("every layer is right on several threads, and repeats itself bit for bit") {
  for_each_trial([](const Trial& trial) {
    if (trial.size() < 4000) return;
    for (const int threads : {1, 2, 3}) {
      test::with_threads(threads, [&] {
        const Tensors results = trial.results();
        check_against_pytorch(trial, results);
        check_close(trial.results(), results, 0);
      });
    }
  });
}

TEST_CASE("every layer takes strided inputs and gradients") {
  for_each_trial([](Trial trial) {
    for (const auto arrange : {scattered, padded}) {
      trial.arrange = arrange;
      check_against_pytorch(trial, trial.results());
    }
  });
}

TEST_CASE("every layer takes broadcast inputs and gradients") {
  for_each_trial([](Trial trial) {
    for (const int dim : {0, -1}) {
      INFO("along dimension " << dim);
      const auto broadcast = [dim](const Tensor& x) {
        return x.dim() == 0 || x.numel() == 0 ? x : x.narrow(dim, 0, 1).expand(x.shape());
      };
      trial.arrange = [&](const Tensor& x) { return broadcast(x).clone(); };
      const Tensors expected = trial.results();
      trial.arrange = broadcast;
      check_close(trial.results(), expected, 1e-8);
    }
  });
}

TEST_CASE("every layer gives each gradient when it is the only one wanted") {
  for_each_trial([](Trial trial) {
    const Tensors all = trial.results();
    const std::size_t outputs = trial.reference["shapes"].size();
    const std::size_t leaves = trial.prepare().leaves.size();
    for (std::size_t i = 0; i < leaves && leaves > 1; ++i) {
      INFO("leaf " << i);
      trial.only = i;
      check_close({trial.results()[outputs]}, {all[outputs + i]}, 1e-12);
    }
  });
}

TEST_CASE("every layer gives the same without gradients, and leaves its inputs alone") {
  for_each_trial([](const Trial& trial) {
    Tensors expected = trial.results();
    expected.resize(trial.reference["shapes"].size());
    const Trial::Prepared run = trial.prepare();
    const xg::NoGradGuard no_grad;
    check_close(run.subject.call(run.inputs), expected, 1e-13);
    check_close(run.leaves, trial.prepare().leaves, 0);
  });
}

TEST_CASE("every layer works in the 16-bit dtypes") {
  for_each_trial([](const Trial& trial) {
    for (const xg::DType narrow : {xg::bfloat16, xg::float16}) {
      INFO(narrow);
      const Trial rounded{trial.row, trial.reference, xg::float64, [narrow](const Tensor& x) {
                            return x.is_floating_point() ? x.to(narrow).to(xg::float64) : x;
                          }};
      const Tensors results = Trial{trial.row, trial.reference, narrow}.results();
      for (const Tensor& x : results) CHECK((x.dtype() == narrow || x.dtype() == xg::int64));
      // Sixteen roundings' worth: a composite layer rounds its weights and every step.
      check_close(results, rounded.results(), 16 * std::ldexp(1.0, narrow == xg::bfloat16 ? -8 : -11));
    }
  });
}

TEST_CASE("every layer passes first- and second-order gradient checks") {
  for_each_trial([](Trial trial) {
    if (trial.size() > 200) return;
    for (const Arrange& arrange : {Arrange(), Arrange(scattered)}) {
      trial.arrange = arrange;
      const Trial::Prepared run = trial.prepare();
      const auto function = [&run](const Tensors& /*leaves*/) {
        Tensors outputs = run.subject.call(run.inputs);
        for (Tensor& y : outputs) y = y.reshape({y.numel()});
        return xg::cat(outputs);
      };
      CHECK(xg::gradcheck(function, run.leaves, {.atol = 1e-6, .rtol = 1e-5}));
      // As in PyTorch, this one refuses a second derivative.
      if (trial.row.name.starts_with("CTCLoss")) continue;
      CHECK(xg::gradgradcheck(function, run.leaves, {.atol = 1e-6, .rtol = 1e-5}));
    }
  });
}

TEST_CASE("every layer has PyTorch's values and gradients when compiled, and replayed on other numbers") {
  for_each_trial([](const Trial& trial) {
    const Trial::Prepared run = trial.prepare(), original = trial.prepare();
    const xg::Generator generator(2);
    const auto compiled = xg::compile([&] { return trial.results_of(run, generator); });
    const auto set_tensors = [&](const auto& change) {
      const xg::NoGradGuard no_grad;
      for (std::size_t i = 0; i < run.leaves.size(); ++i) run.leaves[i].copy_(change(original.leaves[i]));
      run.subject.module->load_state_dict(original.subject.module->state_dict());
    };
    set_tensors([](const Tensor& x) { return x.flatten().flip(0).view(x.shape()); });
    compiled();
    set_tensors([](const Tensor& x) { return x; });
    generator.manual_seed(2);
    check_against_pytorch(trial, compiled());
    CHECK(compiled.replays() == 1);
  });
}
