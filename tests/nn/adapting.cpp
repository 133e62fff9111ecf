// Adapting a model that exists: submodules, hooks, skipped initialisation and LoRA. tests/train/ports.cpp has the
// comparisons with transformers and peft.

#include <xgrad/nn/nn.hpp>
#include <xgrad/optim/adamw.hpp>

#include "support/files.hpp"

namespace {

namespace nn = xg::nn;
using test::distance;
using xg::State;
using xg::Tensor;

/// It has references for members, and so no assignment.
struct Block : nn::Layer {
  explicit Block(std::int64_t hidden = 3)
      : up(register_module("up", nn::Linear(4, hidden))), down(register_module("down", nn::Linear(hidden, 4))) {}
  Tensor forward(const Tensor& x) override { return down(up(x).tanh()); }
  nn::Linear &up, &down;
};

struct Net : nn::Layer {
  Block& block = register_module("block", Block());
  nn::Sequential& head = register_module("head", nn::Sequential{nn::Dropout(0), nn::Linear(4, 2)});
  nn::ModuleList<nn::Linear>& list = register_module("list", nn::ModuleList<nn::Linear>{nn::Linear(1, 1)});
  nn::ModuleDict<>& dict = register_module("dict", nn::ModuleDict<>{{"act", nn::Identity()}});
  Tensor forward(const Tensor& x) override { return dict["act"](head(block(x))); }
};

struct Pair : nn::Module {
  std::pair<Tensor, Tensor> operator()(const Tensor& a, const Tensor& b) {
    return with_hooks(a, [&](const Tensor& input) { return std::pair(input + b, input - b); });
  }
};

struct TiedHead : nn::Layer {
  TiedHead() { tie_parameter("head.weight", "embed.weight"); }
  nn::Embedding& embed = register_module("embed", nn::Embedding(500, 64));
  nn::Linear& head = register_module("head", nn::Linear(64, 500));
  Tensor forward(const Tensor& x) override { return head(embed(x)); }
};

void disturb_trainable(nn::Module& model) {
  for (const Tensor& weight : model.parameters()) {
    if (weight.requires_grad()) nn::init::normal_(weight, 0, 0.3);
  }
}

const void* memory_of(const Tensor& x) { return x.data_ptr<const float>(); }

}  // namespace

TEST_CASE("a submodule is found by its dotted name") {
  Net net;
  CHECK(&net.get_submodule("") == &net);
  CHECK(&net.get_submodule("head.1") == &net.head[1]);
  CHECK(&net.get_submodule<nn::Linear>("block.up") == &net.block.up);
  CHECK_ERROR("no module 'block.in'; 'block' has 'up', 'down'", net.get_submodule("block.in"));
  CHECK_ERROR("no module 'block.up.weight'", net.get_submodule("block.up.weight"));
  CHECK_ERROR("no module 'block.'", net.get_submodule("block."));
  CHECK_ERROR("no module '.block'", net.get_submodule(".block"));
  CHECK_ERROR("is a Block", net.get_submodule<nn::Linear>("block"));
}

TEST_CASE("set_submodule keeps references valid, or changes nothing") {
  Net net;
  const Tensor x = xg::ones({4});
  CHECK(&net.set_submodule("block", Block(7)) == &net.block);
  CHECK(net.block.up.out_features == 7);
  CHECK(net.get_parameter("block.up.weight").is_same(net.block.up.weight));
  CHECK_ERROR("bound to its object", static_cast<nn::Layer&>(net.block) = Block());
  net.set_submodule("head.1", nn::Linear(4, 9));
  net.set_submodule("head.0", nn::Linear(4, 4));
  net.set_submodule("dict.act", std::make_unique<nn::Sigmoid>());
  const Tensor y = net(x);
  CHECK(distance(y, net.head[1](net.head[0](net.block(x))).sigmoid()) == 0);
  CHECK(y.numel() == 9);

  const State before = net.state_dict();
  CHECK_ERROR("only a movable module of the same type", net.set_submodule("block.up", nn::Identity()));
  CHECK_ERROR("not the class asked for", net.set_submodule("list.0", nn::Identity()));
  CHECK_ERROR("not the class asked for", net.set_submodule("head.0", Pair()));
  CHECK_ERROR("no module 'head.2'", net.set_submodule("head.2", nn::Identity()));
  CHECK_ERROR("empty", net.set_submodule("", Net()));
  CHECK_ERROR("null", net.set_submodule("head.0", std::unique_ptr<nn::Layer>()));
  net.block.up.register_forward_pre_hook([&](const Tensor&) { net.set_submodule("block", Block()); });
  CHECK_ERROR("forward pass", net(x));
  CHECK(test::same_state(net.state_dict(), before));

  nn::TransformerEncoderLayer layer(4, 2);
  layer.set_submodule("self_attn.out_proj", nn::Linear(4, 4, {.bias = false}));
  CHECK_FALSE(layer.state_dict().contains("self_attn.out_proj.bias"));
  CHECK(test::warnings_of([&] { layer(xg::ones({3, 4})); }).empty());
}

TEST_CASE("hooks see and replace inputs and outputs, in the order in which they were added") {
  nn::Sequential model{[](const Tensor& x) { return x * 2; }};
  nn::Module& part = model.get_submodule("0");
  std::vector<double> seen;
  const auto first = part.register_forward_pre_hook([](const Tensor& x) { return x + 1; });
  part.register_forward_pre_hook([&](const Tensor& x) { seen.push_back(x.item<double>()); });
  const auto square = part.register_forward_hook([](const Tensor& x, const Tensor& y) { return x * y; });
  part.register_forward_hook(
      [&](const Tensor&, const Tensor& y) { return seen.push_back(y.item<double>()), Tensor(); });
  const Tensor x = xg::tensor(2.0, {.requires_grad = true});
  model(x).backward();
  CHECK(seen == std::vector<double>{3, 18});
  CHECK(x.grad().item<double>() == 12);

  nn::Sequential moved = std::move(model);
  first.remove();
  first.remove();
  CHECK(moved(x).item<double>() == 8);
  nn::RemovableHandle once;
  once = moved.register_forward_hook([&](const Tensor&, const Tensor& y) { return once.remove(), -y; });
  CHECK(moved(x).item<double>() == -8);
  CHECK(moved(x).item<double>() == 8);
  moved.replace(0, nn::Identity());
  square.remove();
  CHECK(moved(x).item<double>() == 2);
}

TEST_CASE("a module with its own signature runs hooks through with_hooks, or there is a warning") {
  Pair pair;
  pair.register_forward_pre_hook([](const Tensor& a) { return a * 10; });
  pair.register_forward_hook([](const Tensor&, const Tensor& sum) { return -sum; });
  const auto [sum, difference] = pair(xg::tensor(2), xg::tensor(1));
  CHECK(distance(xg::stack({sum, difference}), {-21, 19}) == 0);
  nn::Module plain;
  CHECK_THAT(test::warnings_of([&] { plain.register_forward_pre_hook([](const Tensor&) {}).remove(); }),
             ContainsSubstring("only through with_hooks"));
}

TEST_CASE("an override of train is called from above") {
  struct Frozen : nn::Sequential {
    void train(bool /*mode*/) override { Sequential::train(false); }
  };
  nn::Sequential model{Frozen(), nn::Dropout()};
  model.train();
  CHECK_FALSE(model[0].is_training());
  CHECK(model[1].is_training());
}

TEST_CASE("skip_init draws nothing, and takes no memory until the weights are loaded") {
  TiedHead source;
  const Tensor ids = xg::arange(5);
  xg::manual_seed(3);
  const Tensor next = xg::rand({2});
  xg::manual_seed(3);
  const std::int64_t allocated = xg::memory_stats().allocated;
  TiedHead model = nn::skip_init<TiedHead>();
  model.to(xg::bfloat16);
  model.to(xg::float32);
  CHECK(xg::memory_stats().allocated == allocated);
  CHECK(xg::rand({2}).equal(next));
  CHECK(model(ids).isnan().all().item<bool>());

  // A state that someone still holds is copied, and one that is given away is taken.
  State state{{"embed.weight", source.embed.weight.detach().clone()}, {"head.bias", source.head.bias.to(xg::float64)}};
  state["head.weight"] = state["embed.weight"].tensor().detach();
  const void* memory = memory_of(state["embed.weight"].tensor());
  TiedHead copy = nn::skip_init<TiedHead>();
  copy.load_state_dict(state);
  CHECK(memory_of(copy.head.weight) != memory);
  model.load_state_dict(std::move(state));
  CHECK(memory_of(model.head.weight) == memory);
  for (TiedHead* loaded : {&model, &copy}) {
    CHECK(loaded->head.weight.is_same(loaded->embed.weight));
    CHECK(distance((*loaded)(ids), source(ids)) == 0);
    CHECK(loaded->num_parameters(true) == source.num_parameters());
  }
  CHECK_ERROR("has shape [500], but", model.tie_parameter("head.bias", "head.weight"));
}

TEST_CASE("weights that share memory in a file stay apart in a model that does not tie them") {
  const auto make = [] { return nn::Sequential{nn::Linear(3, 3, {.bias = false}), nn::Linear(3, 3, {.bias = false})}; };
  nn::Sequential model = nn::skip_init(make);
  State state{{"0.weight", xg::eye(3)}};
  state["1.weight"] = state["0.weight"];
  model.load_state_dict(std::move(state));
  nn::init::zeros_(model.parameters()[0]);
  CHECK(model.parameters()[1].equal(xg::eye(3)));

  model = nn::skip_init(make);
  CHECK_ERROR("missing keys", model.load_state_dict({{"0.weight", xg::eye(3)}}));
  CHECK(model.parameters()[0].isnan().all().item<bool>());
  nn::init::orthogonal_(model.parameters()[0]);
  CHECK(distance(model.parameters()[0].mm(model.parameters()[0].t()), xg::eye(3)) < 1e-6);
  model.parameters()[1].detach().fill_(2);
  model.to(xg::float64);
  CHECK((model.parameters()[1] == 2).all().item<bool>());
  model = nn::skip_init([] { return nn::Sequential{nn::Linear(1, 1)}; });
  model.load_state_dict({{"0.weight", xg::ones({1, 1})}, {"0.bias", xg::ones({1})}});
  CHECK(model(xg::ones({1})).item<double>() == 2);
  CHECK_ERROR("at least 0", nn::skip_init<nn::Linear>(-1, 1));
  CHECK(nn::Linear(2, 2).weight.isfinite().all().item<bool>());
}

TEST_CASE("LoRA adds a scaled product of low rank, and merging keeps the outputs") {
  Net net;
  const Tensor x = xg::randn({5, 4});
  const State base = net.state_dict();
  const Tensor before = net(x);
  before.sum().backward();
  nn::add_lora(net, {.r = 2, .lora_alpha = 6, .target_modules = {"up", "head.1"}});
  CHECK(net(x).equal(before));
  CHECK(net.num_parameters(true) == 2 * (4 + 3) + 2 * (4 + 2));
  CHECK_FALSE(net.block.down.weight.grad().defined());

  disturb_trainable(net);
  nn::Linear& up = net.block.up;
  const Tensor weight = up.weight + 3 * up.get_parameter("lora_B.weight").mm(up.get_parameter("lora_A.weight"));
  CHECK(distance(up.forward(x), x.mm(weight.t()) + up.bias) < 1e-5);
  const Tensor adapted = net(x);
  nn::merge_lora(net);
  CHECK(distance(up.weight, weight) < 1e-6);
  CHECK(distance(net(x), adapted) < 1e-5);
  net.load_state_dict(base);
  CHECK(net(x).equal(before));
  CHECK_ERROR("no adapters", nn::merge_lora(net));
  nn::add_lora(net);
  CHECK(nn::lora_state_dict(net).size() == 8);
}

TEST_CASE("add_lora refuses what it cannot do, and changes nothing") {
  Net net;
  CHECK_ERROR("'u' is no Linear layer of Net, which has 'up', 'down'",
              nn::add_lora(net, {.target_modules = {"up", "u"}}));
  CHECK_ERROR("'block' is no Linear", nn::add_lora(net, {.target_modules = {"block"}}));
  CHECK_ERROR("r must be at least 1", nn::add_lora(net, {.r = 0}));
  CHECK_ERROR("lora_alpha must be finite", nn::add_lora(net, {.lora_alpha = NAN}));
  CHECK_ERROR("lora_dropout must lie in", nn::add_lora(net, {.lora_dropout = 2}));
  CHECK_ERROR("modules_to_save has 'top'", nn::add_lora(net, {.modules_to_save = {"top"}}));
  CHECK(net.num_parameters(true) == Net().num_parameters());
  nn::add_lora(net, {.target_modules = {"up"}});
  CHECK_ERROR("'block.up' has an adapter already", nn::add_lora(net));
  CHECK(nn::lora_state_dict(net).size() == 2);
}

TEST_CASE("an adapter's dropout follows the model's mode") {
  nn::Linear layer(16, 16);
  layer.eval();
  nn::add_lora(layer, {.lora_dropout = 0.5});
  disturb_trainable(layer);
  const Tensor x = xg::ones({16});
  CHECK(layer(x).equal(layer(x)));
  layer.train();
  CHECK_FALSE(layer(x).equal(layer(x)));
}

TEST_CASE("merging an adapter into a tied weight unties it") {
  TiedHead model;
  const Tensor table = model.embed.weight.detach().clone();
  nn::add_lora(model);
  disturb_trainable(model);
  const Tensor adapted = model(xg::arange(3));
  CHECK_THAT(test::warnings_of([&] { nn::merge_lora(model); }), ContainsSubstring("no longer tied"));
  CHECK(model.embed.weight.equal(table));
  CHECK(distance(model(xg::arange(3)), adapted) < 1e-4);
}

TEST_CASE("frozen bfloat16 weights get float32 adapters, and no gradient or state") {
  Block block(8);
  block.to(xg::bfloat16);
  nn::add_lora(block, {.r = 2});
  xg::optim::AdamW opt(block.parameters(), {.lr = 0.02});
  const Tensor x = xg::randn({16, 4}).to(xg::bfloat16);
  const Tensor frozen = block.up.weight.clone();
  std::vector<double> losses;
  for (int i = 0; i < 40; ++i) {
    opt.zero_grad();
    const Tensor loss = nn::mse_loss(block(x), x);
    loss.backward();
    opt.step();
    losses.push_back(loss.item<double>());
  }
  CHECK(losses.back() < losses.front() / 2);
  CHECK(block.up.get_parameter("lora_A.weight").dtype() == xg::float32);
  CHECK(test::same_bits(block.up.weight, frozen));
  CHECK_FALSE(block.up.weight.grad().defined());
  CHECK(opt.state_dict()["state"].size() == 4);
}

TEST_CASE("adapters of several ranks and a new head come back from their state dict") {
  const State base = Net().state_dict();
  Net net;
  Net other;
  net.load_state_dict(base);
  other.load_state_dict(base);
  nn::add_lora(net, {.r = 2, .target_modules = {"up"}});
  nn::add_lora(net, {.r = 3, .target_modules = {"down"}, .use_rslora = true, .modules_to_save = {"head"}});
  disturb_trainable(net);
  const State weights = nn::lora_state_dict(net);
  const State config = nn::lora_config(net);

  const auto refused = [&](const char* text, bool in_config, const char* key, const State& value) {
    State changed = in_config ? config : weights;
    changed[key] = value;
    if (value.is_none()) changed.erase(key);
    CHECK_ERROR(text, nn::load_lora_state_dict(other, in_config ? weights : changed, in_config ? changed : config));
    CHECK(test::same_state(other.state_dict(), base));
    CHECK(other.num_parameters(true) == other.num_parameters());
  };
  refused("use_dora", true, "use_dora", true);
  refused("'IA3'", true, "peft_type", "IA3");
  refused("changes the base model", true, "init_lora_weights", "pissa");
  refused("regular expression", true, "alpha_pattern", {{"d.*", 1}});
  refused("r is the string '2'", true, "r", "2");
  refused("has no 'lora_alpha'", true, "lora_alpha", State());
  refused("must be a tensor of shape [5, 4]", true, "r", 5);
  refused("'block.up.lora_B.weight' is missing", false, "base_model.model.block.up.lora_B.weight", State());
  refused("'embed.lora_embedding_A' fits no", false, "base_model.model.embed.lora_embedding_A", xg::ones({2}));

  const Tensor x = xg::randn({5, 4});
  nn::load_lora_state_dict(other, weights, config);
  CHECK(distance(other(x), net(x)) < 1e-5);
  CHECK(other.num_parameters(true) == net.num_parameters(true));
  // A second load writes into the adapters that an optimizer may hold.
  const Tensor held = other.get_parameter("block.up.lora_A.weight");
  disturb_trainable(other);
  nn::load_lora_state_dict(other, weights, config);
  CHECK(held.equal(net.get_parameter("block.up.lora_A.weight")));
}

TEST_CASE("one query on shared heads attends as it does on repeated ones") {
  const Tensor q = xg::randn({2, 6, 1, 4}, {.requires_grad = true});
  const Tensor k = xg::randn({1, 2, 5, 4}, {.requires_grad = true});
  const Tensor v = xg::randn({2, 2, 5, 3});
  const Tensor y = nn::scaled_dot_product_attention(q, k, v, {.scale = 0.7, .enable_gqa = true});
  const Tensor expected =
      (q.matmul(k.repeat_interleave(3, 1).transpose(2, 3)) * 0.7).softmax(-1).matmul(v.repeat_interleave(3, 1));
  CHECK(y.shape() == expected.shape());
  CHECK(distance(y, expected) < 1e-5);
  CHECK(distance(xg::grad(y.square().sum(), {k})[0], xg::grad(expected.square().sum(), {k})[0]) < 1e-5);
}

TEST_CASE("a bfloat16 layer gives the exact product, rounded once, at any size") {
  // Small integers, whose sums are exact in float32 in any order.
  const auto integers = [](const xg::Shape& shape) { return xg::randint(-4, 5, shape).to(xg::bfloat16); };
  const auto exact = [](const Tensor& a, const Tensor& b) { return a.to(xg::int64).mm(b.to(xg::int64)); };
  for (const auto& sizes :
       {std::array{9, 2, 1}, {13, 70, 67}, {1, 34, 131}, {527, 6, 5}, {11, 531, 65}, {23, 600, 301}}) {
    const Tensor x = integers({sizes[0], sizes[1]}).requires_grad_();
    const Tensor weight = integers({sizes[2], sizes[1]});
    const Tensor bias = integers({sizes[2]});
    const Tensor gradient = integers({sizes[0], sizes[2]});
    const Tensor expected = (exact(x.detach(), weight.t()) + bias.to(xg::int64)).to(xg::bfloat16);
    const Tensor expected_gradient = exact(gradient, weight).to(xg::bfloat16);
    test::on_every_simd_target([&] {
      test::with_threads(3, [&] {
        x.set_grad({});
        const Tensor y = nn::linear(x, weight, bias);
        y.backward(gradient);
        CHECK(y.equal(expected));
        CHECK(x.grad().equal(expected_gradient));
      });
    });
  }
}

TEST_CASE("modules_to_save outlast a second add_lora, and are saved even when frozen") {
  Net net;
  nn::add_lora(net, {.target_modules = {"up"}, .modules_to_save = {"head"}});
  nn::add_lora(net, {.r = 2, .target_modules = {"down"}});
  CHECK(net.get_parameter("head.1.weight").requires_grad());
  net.requires_grad_(false);
  CHECK(nn::lora_state_dict(net).contains("base_model.model.head.1.weight"));

  Net other;
  nn::add_lora(other, {.target_modules = {"list.0"}});
  CHECK_ERROR("'list.0' has an adapter already",
              nn::load_lora_state_dict(other, nn::lora_state_dict(net), nn::lora_config(net)));
  CHECK_ERROR("no pattern", nn::add_lora(other, {.target_modules = {"all-linear"}}));
}

TEST_CASE("a step on a weight that was never loaded names skip_init") {
  auto head = nn::skip_init<nn::Linear>(4, 2);
  xg::optim::AdamW opt(head.parameters());
  head(xg::ones({4})).sum().backward();
  CHECK_ERROR("skip_init has left this weight out", opt.step());
}
