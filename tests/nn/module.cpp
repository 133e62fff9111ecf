// Modules as trees of state: registration, containers, state dicts, printing, and the warning for a forgotten layer.

#include <algorithm>
#include <sstream>
#include <thread>
#include <xgrad/nn/nn.hpp>
#include <xgrad/optim/sgd.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using xg::Tensor;
using Names = std::vector<std::string>;

struct Mlp : nn::Layer {
  nn::Linear& fc1 = register_module("fc1", nn::Linear(3, 4));
  nn::Linear& fc2 = register_module("fc2", nn::Linear(4, 2));
  Tensor& count = register_buffer("count", xg::zeros({}, {.dtype = xg::int64}));
  Tensor& gain = register_parameter("gain", xg::ones({1}));
  Tensor& cache = register_buffer("cache", xg::ones({2}), /*persistent=*/false);

  Tensor forward(const Tensor& x) override { return fc2(xg::tanh(fc1(x))) * gain; }
};

struct Tied : nn::Layer {
  nn::Embedding& embed = register_module("embed", nn::Embedding(5, 3));
  nn::Linear& head = register_module("head", nn::Linear(3, 5, {.bias = false}));

  Tied() { head.weight = embed.weight; }
  Tensor forward(const Tensor& x) override { return head(embed(x)); }
};

struct Open : nn::Module {
  using Module::register_buffer;
  using Module::register_module;
  using Module::register_parameter;
};

template <class Named>
Names names_of(const Named& named) {
  Names names;
  for (const auto& [name, value] : named) names.push_back(name);
  return names;
}

Names keys_of(const xg::State& state) {
  Names names;
  for (const auto& [key, value] : state.items()) names.push_back(key.string());
  return names;
}

bool holds(const nn::Module& module, const xg::State& state) {
  const xg::State now = module.state_dict();
  const auto items = now.items();
  return std::all_of(items.begin(), items.end(),
                     [&](const auto& item) { return test::same_bits(item.value.tensor(), state[item.key].tensor()); });
}

/// The warnings of three steps on `loss`, with an optimizer over `parameters`.
std::string warnings_of_training(const std::vector<Tensor>& parameters, const std::function<Tensor()>& loss) {
  return test::warnings_of([&] {
    xg::optim::SGD opt(parameters, {.lr = 0.1});
    for (int step = 0; step < 3; ++step) {
      opt.zero_grad();
      loss().sum().backward();
      opt.step();
    }
  });
}

std::ptrdiff_t lines_in(const std::string& text) { return std::count(text.begin(), text.end(), '\n'); }

}  // namespace

TEST_CASE("a module lists its tree in PyTorch's order") {
  Mlp model;
  CHECK(names_of(model.named_parameters()) == Names{"gain", "fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"});
  CHECK(names_of(model.named_buffers()) == Names{"count", "cache"});
  CHECK(keys_of(model.state_dict()) == Names{"gain", "count", "fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"});
  CHECK(model.num_parameters() == 27);
  CHECK(model.get_parameter("fc2.bias").is_same(model.fc2.bias));
  CHECK_ERROR("no parameter 'fc3.bias'; it has gain, fc1.weight", model.get_parameter("fc3.bias"));

  nn::Sequential outer{nn::ReLU(), std::move(model)};
  CHECK(names_of(outer.named_children()) == Names{"0", "1"});
  CHECK(names_of(outer.named_modules()) == Names{"", "0", "1", "1.fc1", "1.fc2"});
  Names visited;
  outer.apply([&](nn::Module& module) { visited.push_back(module.name()); });
  CHECK(visited == Names{"ReLU", "Linear", "Linear", "Mlp", "Sequential"});

  outer.eval();
  for (const auto& [name, module] : outer.named_modules()) CHECK_FALSE(module.is_training());
  outer.train();
  for (const auto& [name, module] : outer.named_modules()) CHECK(module.is_training());
}

TEST_CASE("registering checks the name and makes a leaf") {
  Open module;
  const Tensor shared = xg::ones({2}, {.requires_grad = true});
  CHECK(module.register_parameter("shared", shared).is_same(shared));
  CHECK(module.register_parameter("computed", shared * 2).is_leaf());
  CHECK_FALSE(module.register_parameter("frozen", xg::ones({2}), false).requires_grad());
  const Tensor& view = module.register_parameter("view", xg::ones({2, 3}).t());
  view.sum().backward();
  CHECK(view.grad().equal(xg::ones({3, 2})));
  module.register_parameter("later", {}) = xg::ones({1}).requires_grad_();
  module.register_buffer("absent", {});
  CHECK(module.register_module("child", std::make_unique<nn::Linear>(1, 1)).in_features == 1);

  CHECK_ERROR("'shared' is already taken", module.register_buffer("shared", xg::ones({1})));
  CHECK_ERROR("but is 'a.b'", module.register_module("a.b", nn::ReLU()));
  CHECK_ERROR("but is ''", module.register_parameter("", xg::ones({1})));
  CHECK_ERROR("'index' has dtype int64", module.register_parameter("index", xg::arange(3)));
  CHECK_ERROR("'null' is null", module.register_module("null", std::unique_ptr<nn::Linear>()));
  CHECK(keys_of(module.state_dict()) ==
        Names{"shared", "computed", "frozen", "view", "later", "child.weight", "child.bias"});
}

TEST_CASE("a module survives being moved") {
  const Tensor x = xg::randn({5, 3, 4});
  std::vector<nn::TransformerEncoderLayer> layers;
  layers.push_back(nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 3, .dropout = 0}));
  const Tensor expected = layers[0](x);
  const xg::State state = layers[0].state_dict();
  for (int i = 0; i < 9; ++i) layers.emplace_back(2, 1);
  CHECK(holds(layers[0], state));

  layers[1] = std::move(layers[0]);
  layers.erase(layers.begin());
  CHECK(layers[0](x).equal(expected));
  CHECK(layers[0].parameters()[2].is_same(layers[0].self_attn.out_proj.weight));

  auto first = std::make_unique<Mlp>();
  const Tensor y = (*first)(xg::ones({3}));
  Mlp second = std::move(*first);
  first.reset();
  CHECK(second(xg::ones({3})).equal(y));
}

TEST_CASE("a replaced layer or weight stays registered") {
  Mlp model;
  model.fc2 = nn::Linear(4, 7, {.bias = false});
  model.gain = xg::full({7}, 2.0, {.requires_grad = true});
  CHECK(model(xg::ones({3})).shape() == xg::Shape{7});
  CHECK(names_of(model.named_parameters()) == Names{"gain", "fc1.weight", "fc1.bias", "fc2.weight"});
  CHECK(model.parameters()[0].is_same(model.gain));
  CHECK(model.parameters()[3].is_same(model.fc2.weight));

  nn::LSTM lstm(2, 3);
  lstm = nn::LSTM(2, 4);
  lstm.get_parameter("weight_ih_l0") = xg::zeros({16, 2});
  CHECK(lstm(xg::ones({1, 2})).output.equal(lstm(xg::zeros({1, 2})).output));
}

TEST_CASE("a tied weight is one parameter with both gradients") {
  Tied model;
  CHECK(names_of(model.named_parameters()) == Names{"embed.weight"});
  CHECK(keys_of(model.state_dict()) == Names{"embed.weight", "head.weight"});
  nn::init::ones_(model.embed.weight);
  model(xg::tensor({0})).sum().backward();
  CHECK(model.head.weight.grad().select(1, 0).to_vector<double>() == std::vector<double>{6, 1, 1, 1, 1});

  model.to(xg::float64);
  CHECK(model.head.weight.is_same(model.embed.weight));
  for (const char* key : {"embed.weight", "head.weight"}) {
    const Tensor values = xg::randn({5, 3}, {.dtype = xg::float64});
    CHECK(model.load_state_dict({{key, values}}).missing_keys.empty());
    CHECK(model.embed.weight.equal(values));
  }
}

TEST_CASE("freezing, and dropping gradients") {
  Mlp model;
  model.fc1.requires_grad_(false);
  CHECK(model.num_parameters(/*only_trainable=*/true) == 11);
  model(xg::ones({3})).sum().backward();
  CHECK_FALSE(model.fc1.weight.grad().defined());
  const Tensor gradient = model.fc2.bias.grad();
  CHECK(gradient.equal(xg::ones({2})));
  model.zero_grad(/*set_to_none=*/false);
  CHECK(gradient.equal(xg::zeros({2})));
  CHECK(model.fc2.bias.grad().equal(xg::zeros({2})));
  model.zero_grad();
  CHECK_FALSE(model.fc2.bias.grad().defined());

  model.fc2.weight = model.fc2.weight * 2;
  CHECK_ERROR("'fc2.weight' is the result of an op", model.requires_grad_(false));
  CHECK(model.gain.requires_grad());
}

TEST_CASE("an optimizer made earlier outlives a conversion and a load") {
  Mlp model;
  xg::optim::SGD opt(model.parameters(), {.lr = 0.5});
  model(xg::ones({3})).sum().backward();
  model.to(xg::float64);
  CHECK(model.fc1.weight.dtype() == xg::float64);
  CHECK(model.fc1.weight.grad().dtype() == xg::float64);
  CHECK(model.cache.dtype() == xg::float64);
  CHECK(model.count.dtype() == xg::int64);
  CHECK_ERROR("not to int32", model.to(xg::int32));

  const Mlp other;
  model.load_state_dict(other.state_dict());
  opt.step();
  CHECK(model.fc2.bias.equal(other.fc2.bias.to(xg::float64) - 0.5));
}

TEST_CASE("layers follow the default dtype, or their own") {
  xg::set_default_dtype(xg::float64);
  const nn::Sequential model{nn::Conv2d(1, 1, 1), nn::BatchNorm2d(1), nn::TransformerEncoderLayer(2, 1)};
  const nn::GRU gru(1, 1, {.dtype = xg::bfloat16});
  xg::set_default_dtype(xg::float32);
  for (const Tensor& weight : model.parameters()) CHECK(weight.dtype() == xg::float64);
  for (const Tensor& weight : gru.parameters()) CHECK(weight.dtype() == xg::bfloat16);
}

TEST_CASE("a state dict is a read-only snapshot") {
  Mlp model;
  const xg::State before = model.state_dict();
  const Tensor y = model(xg::ones({3}));
  nn::init::zeros_(model.fc1.weight);
  CHECK_FALSE(holds(model, before));
  CHECK_ERROR("load_state_dict", before["gain"].tensor().zero_());

  const Tensor stale = model(xg::ones({3})).sum();
  model.load_state_dict(before);
  CHECK(model(xg::ones({3})).equal(y));
  CHECK_THROWS_AS(stale.backward(), xg::Error);
}

TEST_CASE("a load reports every fault together, and changes nothing") {
  Mlp model;
  const xg::State before = model.state_dict();
  xg::State state = Mlp().state_dict();
  state.erase("fc1.bias");
  state.erase("gain");
  state["fc3.bias"] = xg::ones({1});
  state["cache"] = xg::ones({2});
  state[7] = 1;

  SECTION("strict") {
    state["fc2.weight"] = xg::ones({4, 2});
    state["count"] = "many";
    const std::string error = test::error_of([&] { model.load_state_dict(state); });
    CHECK_THAT(error, ContainsSubstring("missing keys: 'gain', 'fc1.bias'"));
    CHECK_THAT(error, ContainsSubstring("unexpected keys: 'fc3.bias', 'cache', '7'"));
    CHECK_THAT(error, ContainsSubstring("'fc2.weight' has shape [4, 2] in the state, but [2, 4] in the module"));
    CHECK_THAT(error, ContainsSubstring("'count' is of kind string"));
    CHECK_ERROR("'fc2.weight' has shape", model.load_state_dict(state, {.strict = false}));
    CHECK_ERROR("one level down, under 'model'", model.load_state_dict({{"model", before}, {"epoch", 3}}));
    CHECK_ERROR("needs a dict", model.load_state_dict(xg::ones({1})));
    CHECK(holds(model, before));
  }
  SECTION("not strict") {
    const auto [missing, unexpected] = model.load_state_dict(state, {.strict = false});
    CHECK(missing == Names{"gain", "fc1.bias"});
    CHECK(unexpected == Names{"fc3.bias", "cache", "7"});
    CHECK(model.fc1.weight.equal(state["fc1.weight"].tensor()));
    CHECK(model.fc1.bias.equal(before["fc1.bias"].tensor()));
  }
  SECTION("into a weight that cannot be written") {
    model.fc2.bias = before["fc2.bias"].tensor();
    CHECK_ERROR("'fc2.bias'", model.load_state_dict(Mlp().state_dict()));
    CHECK(holds(model, before));
  }
}

TEST_CASE("a load may swap a module's own tensors, and may lack a count of batches") {
  nn::BatchNorm1d norm(2);
  norm.load_state_dict({{"weight", norm.bias},
                        {"bias", norm.weight},
                        {"running_mean", xg::tensor({1, 2})},
                        {"running_var", xg::ones({2}, {.dtype = xg::bfloat16})}});
  CHECK(norm.weight.equal(xg::zeros({2})));
  CHECK(norm.bias.equal(xg::ones({2})));
  CHECK(test::same_bits(norm.running_mean, xg::tensor({1.0, 2.0})));
}

TEST_CASE("Sequential grows, and gives its layers by position") {
  nn::Sequential model;
  CHECK(model(xg::ones({1})).item<int>() == 1);
  model.push_back([](const Tensor& x) { return x - 3; });
  model.push_back("fold", xg::abs);
  model.push_back(std::make_unique<nn::Linear>(1, 1));
  model.at<nn::Linear>(-1) = nn::Linear(1, 2, {.bias = false});
  nn::init::constant_(model.at<nn::Linear>(2).weight, 5);
  CHECK(model(xg::ones({1})).to_vector<double>() == std::vector<double>{10, 10});
  CHECK(names_of(model.named_children()) == Names{"0", "fold", "2"});
  CHECK(model[1](xg::tensor(-2)).item<int>() == 2);
  CHECK_ERROR("index 3 is out of range for 3 modules", model[3]);
  CHECK_ERROR("index -4", model[-4]);
  CHECK_ERROR("is a Linear", model.at<nn::ReLU>(2));
  CHECK_ERROR("'fold' is already taken", model.push_back("fold", nn::ReLU()));
  CHECK(model.size() == 3);
}

TEST_CASE("lists and dicts of modules keep their class and order") {
  nn::ModuleList<Mlp> list{Mlp()};
  const Mlp& first = list[0];
  for (int i = 0; i < 20; ++i) list.push_back(Mlp());
  CHECK(&first == &list[0]);
  CHECK(std::distance(list.begin(), list.end()) == 21);
  for (Mlp& block : list) block.fc1.requires_grad_(false);
  CHECK(list.num_parameters(/*only_trainable=*/true) == 21 * 11);
  CHECK(list.get_parameter("20.fc2.bias").is_same(list[-1].fc2.bias));

  nn::ModuleDict<> dict{{"wide", nn::Linear(1, 3)}, {"act", nn::ReLU()}};
  dict.insert("narrow", nn::Linear(3, 2));
  Tensor x = xg::ones({1});
  for (const auto& [key, layer] : dict) x = layer(x);
  CHECK(x.equal(dict["narrow"](dict["act"](dict["wide"](xg::ones({1}))))));
  CHECK(keys_of(dict.state_dict()) == Names{"wide.weight", "wide.bias", "narrow.weight", "narrow.bias"});
  CHECK(dict.at<nn::Linear>("wide").out_features == 3);
  CHECK_FALSE(dict.contains("deep"));
  CHECK_ERROR("no module 'deep'; it has 'wide', 'act', 'narrow'", dict["deep"]);
  CHECK_ERROR("'act' is already taken", dict.insert("act", nn::Tanh()));
}

TEST_CASE("layers show their settings as in PyTorch") {
  CHECK(nn::Unflatten(1, {2, 3}).extra_repr() == "dim=1, unflattened_size=(2, 3)");
  CHECK(nn::GRUCell(3, 2, {.bias = false}).extra_repr() == "3, 2, bias=False");
  CHECK(nn::Upsample({.scale_factor = 2}).extra_repr() == "scale_factor=2.0, mode='nearest'");
  CHECK(nn::Upsample({.size = {4, 5}, .mode = "bilinear"}).extra_repr() == "size=(4, 5), mode='bilinear'");
}

TEST_CASE("a module prints as in PyTorch, with its count of parameters") {
  nn::ModuleDict<nn::Module> model{
      {"conv",
       nn::Sequential{nn::Conv1d(2, 4, 3, {.padding = "same", .padding_mode = "reflect"}),
                      nn::Conv2d(2, 4, {3, 1}, {2, 1, 2, 2, false}), nn::ConvTranspose2d(2, 4, 3, {2, 1, 1}),
                      nn::MaxPool2d(2), nn::AvgPool2d({2, 3}, {.stride = 1}), nn::AdaptiveAvgPool2d(1), nn::Flatten()}},
      {"norm", nn::Sequential{nn::BatchNorm2d(3), nn::LayerNorm({2, 3}), nn::RMSNorm(3), nn::GroupNorm(2, 4)}},
      {"plain", nn::Sequential{nn::ReLU(), nn::GELU(), nn::LeakyReLU(), nn::ELU(), nn::Softplus(), nn::Softmax(1)}},
      {"list", nn::ModuleList<>{nn::Linear(30, 20), nn::Linear(30, 20), nn::Embedding(5, 2, {.padding_idx = 0})}},
      {"lstm", nn::LSTM(2, 3, {.num_layers = 2, .batch_first = true, .dropout = 0.5})},
      {"loss", nn::MSELoss()}};
  const xg::State reference = test::read_json("nn/reference/models.json");
  std::string expected;
  for (const xg::State& line : reference["printout"].elements()) expected += line.string() + "\n";
  std::ostringstream text;
  text << model << '\n';
  CHECK(text.str() == expected);

  model["list"].requires_grad_(false);
  CHECK_THAT(to_string(model), ContainsSubstring("Parameters: 1,575 (325 trainable)"));
  CHECK(to_string(nn::Dropout(0.1)) == "Dropout(p=0.1)");
}

TEST_CASE("threads share one model for inference") {
  nn::Sequential model{nn::Linear(3, 4), nn::BatchNorm1d(4), nn::Dropout(), nn::TransformerEncoderLayer(4, 2, {8})};
  model.eval();
  const Tensor x = xg::randn({6, 3});
  const Tensor expected = model(x).detach();
  std::atomic<int> matches = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      const xg::NoGradGuard no_grad;
      for (int i = 0; i < 50; ++i) matches += model(x).allclose(expected, {.atol = 1e-6}) ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(matches == 200);
}

TEST_CASE("a layer that was never registered draws one warning") {
  const Tensor x = xg::ones({1, 3});
  SECTION("in a layer") {
    struct Forgetful : nn::Layer {
      nn::Linear& kept = register_module("kept", nn::Linear(3, 3));
      nn::Sequential lost{nn::Linear(3, 2), nn::Linear(2, 2)};
      Tensor forward(const Tensor& input) override { return lost(kept(input)); }
    } model;
    CHECK(test::warnings_of([&] {
            const xg::NoGradGuard no_grad;
            model(x);
          }).empty());
    const std::string text = warnings_of_training(model.parameters(), [&] { return model(x); });
    CHECK_THAT(text, ContainsSubstring("Sequential() is used in training by Forgetful"));
    CHECK_THAT(text, ContainsSubstring("register_module"));
    CHECK(lines_in(text) == 1);
  }
  SECTION("in a module that is no layer") {
    struct Forgetful : nn::Module {
      nn::Linear& kept = register_module("kept", nn::Linear(3, 3));
      nn::GRU gru{3, 2};
      nn::ModuleList<> list{nn::Linear(2, 1)};
      Tensor forward(const Tensor& input) { return list[0](gru(kept(input)).output); }
    } model;
    const std::string text = warnings_of_training(model.parameters(), [&] { return model.forward(x); });
    CHECK_THAT(text, ContainsSubstring("GRU(3, 2) is used in training"));
    CHECK_THAT(text, ContainsSubstring("Linear(in_features=2, out_features=1"));
    CHECK(lines_in(text) == 2);
  }
}

TEST_CASE("a layer that is used as intended draws no warning") {
  struct Borrower : nn::Layer {
    explicit Borrower(nn::Layer& other) : borrowed(other) {}
    nn::Layer& borrowed;
    nn::ReLU plain;
    nn::ModuleList<>& list = register_module("list", nn::ModuleList<>{nn::Linear(2, 2)});
    Tensor forward(const Tensor& input) override { return list[0](plain(borrowed(input))); }
  };
  const Tensor x = xg::ones({3});
  Mlp inner;
  Borrower outer(inner);
  const auto nested = [&] { return outer(x); };

  SECTION("frozen") {
    inner.requires_grad_(false);
    CHECK(warnings_of_training(outer.parameters(), nested).empty());
  }
  SECTION("in evaluation mode") {
    inner.eval();
    CHECK(warnings_of_training(outer.parameters(), nested).empty());
  }
  SECTION("with an optimizer of its own") {
    const xg::optim::SGD own(inner.parameters(), {.lr = 0.1});
    CHECK(warnings_of_training(outer.parameters(), nested).empty());
  }
  SECTION("with only its head trained, which was replaced") {
    inner.fc2 = nn::Linear(4, 1);
    CHECK(warnings_of_training(inner.fc2.parameters(), [&] { return inner(x); }).empty());
  }
  SECTION("as a target that gets no gradient") {
    Mlp student;
    CHECK(warnings_of_training(student.parameters(), [&] { return student(x) - inner(x).detach(); }).empty());
  }
  SECTION("trained by hand, beside an optimizer") {
    const Tensor other = xg::ones({2}, {.requires_grad = true});
    CHECK(warnings_of_training({other}, [&] {
            nn::init::normal_(inner.gain);
            return inner(x) * other;
          }).empty());
  }
  SECTION("with no optimizer, after an earlier one has stepped") {
    CHECK(warnings_of_training(outer.parameters(), [&] { return outer.list[0](xg::ones({2})); }).empty());
    CHECK(test::warnings_of([&] {
            for (int i = 0; i < 3; ++i) inner(x).sum().backward();
          }).empty());
  }
}
