// Seeded sequences of public calls. Each call succeeds, or throws `xgrad::Error` and changes nothing. Beside the real
// tensors runs a shadow of the same computation without views or writes, whose gradients the real ones must equal.
// XGRAD_SEQUENCES sets how many sequences run, and XGRAD_FIRST_SEQUENCE the first seed.

#include <deque>
#include <random>
#include <xgrad/xgrad.hpp>

#include "support/files.hpp"

namespace {

namespace nn = xg::nn;
namespace optim = xg::optim;
using xg::Tensor;

constexpr std::int64_t width = 3;

/// The shadow of a block of memory: its elements as one vector, which a write replaces.
struct Memory {
  Tensor flat;
  int recorded_writes = 0;
  /// It is a parameter's, so steps and loads change it behind the shadow's back.
  bool is_parameter = false;
};

struct Value {
  Tensor real;
  std::shared_ptr<Memory> memory;
  /// Where in the memory each element lies.
  Tensor places;
  /// For a view made without gradients: the count of writes for which it stays outside the graph.
  int cut_off_at = -1;

  bool is_cut_off() const { return cut_off_at == memory->recorded_writes; }
  Tensor shadow() const {
    const Tensor part = memory->flat.index_select(0, places.flatten()).reshape(places.shape());
    const Tensor now = real.detach().to(xg::float64).clone();
    if (!memory->is_parameter && !(test::distance(part, now) <= 1e-9 * (1 + now.abs().max().item<double>()))) {
      throw std::logic_error("a tensor differs from its shadow");
    }
    return is_cut_off() ? now : part - part.detach() + now;
  }
};

class World {
 public:
  explicit World(unsigned seed) : random_(seed) {
    xg::manual_seed(seed);
    build();
    add(xg::randn({2, width}, {.dtype = xg::float64}));
    forward();
  }

  /// Makes one call.
  void act() {
    using Action = void (World::*)();
    static constexpr auto actions = std::to_array<Action>(
        {&World::build,    &World::forward,  &World::forward,  &World::convert,  &World::replace,
         &World::freeze,   &World::load,     &World::view,     &World::view,     &World::view,
         &World::write,    &World::write,    &World::write,    &World::write,    &World::compute,
         &World::backward, &World::backward, &World::backward, &World::optimize, &World::edit_groups,
         &World::step,     &World::schedule, &World::destroy,  &World::guard,    &World::view_parameter});
    (this->*actions.at(pick(actions.size())))();
  }

  int gradients_checked = 0;
  int errors = 0;

 private:
  int pick(std::size_t count) { return static_cast<int>(random_() % count); }
  Value any_value() { return values_[pick(values_.size())]; }

  /// Everything that a call which fails must leave alone.
  std::vector<double> fingerprint() const {
    std::vector<double> marks;
    const auto mark = [&](const Tensor& x) {
      marks.push_back(x.defined() ? static_cast<int>(x.dtype()) + (x.requires_grad() ? 0.5 : 0) : -1);
      if (!x.defined()) return;
      for (const double element : x.to_vector<double>()) marks.push_back(element);
    };
    for (const Tensor& p : model_.parameters()) mark(p), mark(p.grad());
    for (const Value& value : values_) mark(value.real);
    if (optimizer_) {
      for (const optim::ParamGroup& group : optimizer_->param_groups()) marks.push_back(group.lr());
    }
    return marks;
  }

  bool attempt(const std::function<void()>& call, bool compares_state = false) {
    const std::vector<double> before = fingerprint();
    const auto state = [&] {
      xg::State saved;
      if (compares_state) test::error_of([&] { saved = optimizer_->state_dict(); });
      return saved;
    };
    const xg::State state_before = state();
    const std::string error = test::error_of(call);
    if (error == "no error") return true;
    ++errors;
    if (test::distance(fingerprint(), before) != 0 || !test::same_state(state(), state_before)) {
      throw std::logic_error("a call changed something before it failed: " + error);
    }
    return false;
  }

  void add(const Tensor& real, const Tensor& shadow = {}, bool is_parameter = false) {
    const Tensor flat = (shadow.defined() ? shadow : real).to(xg::float64).clone().reshape({-1});
    values_.push_back(
        {real, std::make_shared<Memory>(Memory{flat, 0, is_parameter}), xg::arange(real.numel()).view(real.shape())});
  }

  /// A leaf of the shadow with the parameter's present values.
  Tensor copy_of(const Tensor& p) {
    if (p.dtype() != xg::float64) tolerance_ = std::max(tolerance_, p.dtype() == xg::float32 ? 1e-4 : 0.2);
    if (!p.requires_grad()) return p.detach().clone();
    return copies_.emplace_back(p, p.detach().clone().requires_grad_()).second;
  }

  // The model

  void build() {
    const nn::LinearOptions options{.dtype = dtype_ = pick(2) == 0 ? xg::float32 : xg::float64};
    model_ = {nn::Linear(width, width, options), nn::Tanh(), nn::Linear(width, width, options)};
  }

  void forward() {
    const Value x = any_value();
    Tensor y;
    if (!attempt([&] { y = model_(x.real.to(dtype_)).to(xg::float64).clone(); })) return;
    Tensor shadow = x.shadow().to(dtype_);
    for (nn::Layer& layer : model_) {
      const auto* linear = dynamic_cast<nn::Linear*>(&layer);
      shadow = linear != nullptr ? nn::linear(shadow, copy_of(linear->weight), copy_of(linear->bias)) : layer(shadow);
    }
    shadow = shadow.to(xg::float64);
    add(y, shadow - shadow.detach() + y.detach());
  }

  void convert() {
    const xg::DType dtype = std::array{xg::float32, xg::float64, xg::float64, xg::bfloat16, xg::int64}.at(pick(5));
    if (!attempt([&] { model_.to(dtype); })) return;
    dtype_ = dtype;
    for (const Tensor& p : model_.parameters()) copy_of(p);
  }

  void replace() {
    const int index = pick(4);
    const int way = pick(4);
    attempt([&] {
      if (way == 0) model_[index] = nn::Linear(width, width, {.dtype = dtype_});
      if (way == 1) model_[index] = nn::Tanh();
      if (way == 2) model_.replace(index, nn::Linear(width, width, {.dtype = dtype_}));
      if (way == 3) model_.replace(index, nn::Sigmoid());
    });
  }

  void freeze() {
    attempt([&] { model_[pick(3)].requires_grad_(pick(2) == 0); });
  }

  void load() {
    if (saved_.is_none() || pick(3) == 0) {
      saved_ = {{"model", model_.state_dict()}};
      if (optimizer_) attempt([&] { saved_["optimizer"] = xg::State(optimizer_->state_dict()); });
    } else if (optimizer_ && saved_.contains("optimizer") && pick(2) == 0) {
      attempt([&] { optimizer_->load_state_dict(saved_["optimizer"]); }, /*compares_state=*/true);
    } else {
      attempt([&] { model_.load_state_dict(saved_["model"]); });
    }
  }

  // Views and writes

  void view_parameter() {
    const std::vector<Tensor> parameters = model_.parameters();
    if (parameters.empty()) return;
    const Tensor& p = parameters[pick(parameters.size())];
    add(p.view(p.shape()), copy_of(p), /*is_parameter=*/true);
  }

  void view() {
    Value value = any_value();
    const int way = pick(6);
    const int at = pick(width);
    const auto look = [&](const Tensor& x) -> Tensor {
      if (way == 0) return x[at];
      if (way == 1) return x.t();
      if (way == 2) return x.narrow(-1, at % 2, 2);
      if (way == 3) return x.unsqueeze(0).expand({2, -1});
      return way == 4 ? x.diagonal() : x.view({-1});
    };
    const bool without_gradients = pick(3) == 0;
    Tensor real;
    if (!attempt([&] {
          const xg::EnableGradGuard mode(!without_gradients);
          real = look(value.real);
        })) {
      return;
    }
    value.real = real;
    value.places = way == 5 ? value.places.flatten() : look(value.places);
    if (without_gradients) value.cut_off_at = value.memory->recorded_writes;
    values_.push_back(value);
  }

  void write() {
    const Value target = any_value();
    const Value source = any_value();
    Memory& memory = *target.memory;
    const bool without_gradients = memory.is_parameter || pick(6) == 0;
    const int way = pick(5);
    const Tensor old = target.shadow();
    const Tensor given = source.shadow();
    const Tensor rows = xg::tensor({-1});
    const bool is_recorded = !without_gradients && (memory.flat.requires_grad() || (way < 4 && given.requires_grad()));
    if (!attempt([&] {
          const xg::EnableGradGuard mode(!without_gradients);
          if (way == 0) target.real.copy_(source.real);
          if (way == 1) target.real += source.real;
          if (way == 2) target.real *= source.real;
          if (way == 3) target.real[rows] = source.real;
          if (way == 4) target.real.fill_(0.5);
        })) {
      return;
    }
    const Tensor places = way == 3 ? target.places[rows] : target.places;
    Tensor values = way == 1 ? old + given : way == 2 ? old * given : way == 4 ? xg::full_like(old, 0.5) : given;
    while (values.dim() > places.dim()) values = values[0];
    const Tensor flat = memory.flat.scatter(0, places.flatten(), values.expand(places.shape()).flatten());
    memory.flat = without_gradients ? memory.flat - memory.flat.detach() + flat.detach() : flat;
    if (is_recorded) ++memory.recorded_writes;
  }

  void compute() {
    const Value a = any_value();
    const Value b = any_value();
    const bool checkpointed = pick(3) == 0;
    // A checkpointed function captures one of the two. By value, a write of the result into that would be a cycle.
    const auto function = [&other = captured_.emplace_back(b.real)](const Tensor& x) {
      return (x.to(xg::float64) + other.to(xg::float64)).sin();
    };
    Tensor y;
    if (attempt([&] { y = checkpointed ? xg::checkpoint(function, a.real) : function(a.real); })) {
      add(y, (a.shadow() + b.shadow()).sin());
    }
  }

  void backward() {
    const Value value = any_value();
    const Tensor weights = xg::randn(value.real.shape(), {.dtype = xg::float64});
    for (const auto& [p, copy] : copies_) p.set_grad({}), copy.set_grad({});
    const Tensor shadow = (value.shadow() * weights).sum();
    if (shadow.requires_grad()) shadow.backward({.retain_graph = true});
    const Tensor loss = (value.real.to(xg::float64) * weights).sum();
    // Without a graph all gradients are 0, which the shadow must confirm.
    if (loss.requires_grad() && !attempt([&] { loss.backward({.retain_graph = pick(4) > 0}); })) return;

    double scale = 1;
    for (const auto& [p, copy] : copies_) {
      if (copy.grad().defined()) scale = std::max(scale, copy.grad().abs().max().item<double>());
    }
    std::vector<Tensor> seen;
    for (const auto& [p, unused] : copies_) {
      const auto is_p = [&p = p](const Tensor& other) { return other.is_same(p); };
      if (!p.requires_grad() || std::ranges::any_of(seen, is_p)) continue;
      seen.push_back(p);
      Tensor expected = xg::zeros(p.shape(), {.dtype = xg::float64});
      for (const auto& [other, copy] : copies_) {
        if (is_p(other) && copy.grad().defined()) expected += copy.grad();
      }
      const Tensor actual = p.grad().defined() ? p.grad() : xg::zeros_like(p);
      if (!(test::distance(actual, expected) <= tolerance_ * scale) || actual.dtype() != p.dtype()) {
        throw std::logic_error("the gradient is " + to_string(actual) + ", and should be " + to_string(expected));
      }
      gradients_checked += p.grad().defined() ? 1 : 0;
    }
  }

  // The optimizer

  void optimize() {
    const std::vector<std::string> names = optim::names();
    const std::string& name = names[pick(names.size())];
    attempt([&] {
      const optim::Params groups =
          pick(2) == 0 ? optim::Params(model_.parameters()) : optim::decay_groups(model_.parameters());
      auto made = optim::make(name, groups, {{"lr", 0.01}, {"master_weights", pick(2) == 0}});
      if (pick(3) == 0) made = std::make_unique<optim::Lookahead>(std::move(made), optim::LookaheadOptions{.k = 2});
      optimizer_ = std::move(made);
    });
  }

  void edit_groups() {
    if (!optimizer_) return optimize();
    auto& groups = optimizer_->param_groups();
    const int way = pick(6);
    attempt([&] {
      if (way == 0 && !groups.empty()) groups.pop_back();
      if (way == 1 && !groups.empty()) groups.pop_front();
      if (way == 2) groups.clear();
      if (way == 3 && !groups.empty()) groups.back().set_lr(pick(3) * 0.01 - 0.01);
      if (way >= 4) optimizer_->add_param_group(model_[pick(3)].parameters());
    });
  }

  void step() {
    if (!optimizer_) optimize();
    if (!optimizer_) return;
    const optim::Optimizer::Closure closure = [] { return xg::ones({}); };
    attempt([&] { optimizer_->step(pick(2) == 0 ? closure : nullptr); }, /*compares_state=*/true);
    if (pick(2) == 0) attempt([&] { optimizer_->zero_grad(pick(2) == 0); });
  }

  void schedule() {
    attempt([&] {
      if (scheduler_ && pick(3) > 0) {
        scheduler_->step();
      } else if (optimizer_) {
        scheduler_ = std::make_unique<xg::schedule::Scheduler>(*optimizer_, xg::schedule::StepLR{.step_size = 1});
      }
    });
  }

  void guard() {
    if (optimizer_ && !guard_) {
      attempt([&] { guard_ = std::make_unique<optim::EvalWeightsGuard>(*optimizer_); });
    } else {
      guard_.reset();
    }
  }

  void destroy() {
    const int what = pick(6);
    if (what == 0) optimizer_.reset();
    if (what == 1) scheduler_.reset();
    if (what == 2) guard_.reset();
    if (what > 2 && values_.size() > 1) values_.erase(values_.begin() + pick(values_.size()));
  }

  std::mt19937 random_;
  nn::Sequential model_;
  xg::DType dtype_ = xg::float32;
  double tolerance_ = 1e-9;
  std::vector<Value> values_;
  std::deque<Tensor> captured_;
  /// Each use of a parameter, and the leaf that stood for it in the shadow.
  std::vector<std::pair<Tensor, Tensor>> copies_;
  xg::State saved_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  std::unique_ptr<xg::schedule::Scheduler> scheduler_;
  std::unique_ptr<optim::EvalWeightsGuard> guard_;
};

unsigned from_environment(const char* name, unsigned otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : otherwise;
}

}  // namespace

TEST_CASE("seeded sequences of calls succeed with the right gradients, or fail and change nothing") {
  const unsigned first = from_environment("XGRAD_FIRST_SEQUENCE", 0);
  const unsigned count = from_environment("XGRAD_SEQUENCES", 1000);
  unsigned gradients_checked = 0;
  unsigned errors = 0;
  test::warnings_of([&] {
    for (unsigned seed = first; seed < first + count; ++seed) {
      CAPTURE(seed);
      World world(seed);
      for (int call = 0; call < 30; ++call) {
        try {
          world.act();
        } catch (const std::exception& fault) {
          FAIL("call " << call << ": " << fault.what());
        }
      }
      gradients_checked += world.gradients_checked;
      errors += world.errors;
    }
  });
  // Both outcomes must be common, or the test would prove little.
  CHECK(gradients_checked >= count);
  CHECK(errors >= count);
}
