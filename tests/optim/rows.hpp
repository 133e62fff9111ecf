#pragma once

#include "problem.hpp"

// The table of optimizers, and a problem to train them on. It comes from `optim::names()`, so a new optimizer is in it
// by itself.

namespace test {

struct Row {
  std::string name;
  optim::Settings settings{};
  std::optional<optim::LookaheadOptions> lookahead{};

  std::unique_ptr<optim::Optimizer> make(const optim::Params& params, optim::Settings more = {}) const {
    more.insert(more.begin(), settings.begin(), settings.end());
    auto optimizer = optim::make(name, params, more);
    if (!lookahead) return optimizer;
    return std::make_unique<optim::Lookahead>(std::move(optimizer), *lookahead);
  }
  /// It takes one group, and moves it several times in a step.
  bool is_quasi_newton() const { return name == "LBFGS" || name == "SSBroyden"; }
  /// One parameter's update depends on the others.
  bool couples() const { return is_quasi_newton() || name == "Prodigy" || name.starts_with("SAM"); }
};

inline void for_each_row(const std::function<void(const Row&)>& body) {
  std::vector<Row> rows = {{"SGD", {{"momentum", 0.9}, {"dampening", 0.2}, {"weight_decay", 0.1}}},
                           {"AdamW", {{"amsgrad", true}}},
                           {"RMSprop", {{"momentum", 0.5}, {"centered", true}}},
                           {"ASGD", {{"t0", 2}}},
                           {"LBFGS", {{"line_search_fn", "strong_wolfe"}, {"max_iter", 2}, {"history_size", 3}}},
                           {"AdamW", {{"caution", true}}},
                           {"Muon", {{"normuon", true}, {"caution", true}}},
                           {"LARS", {{"momentum", 0.9}, {"weight_decay", 0.1}, {"trust_coeff", 0.01}}},
                           {"SOAP", {{"precondition_frequency", 2}, {"max_precond_dim", 2}, {"caution", true}}},
                           {"SAM(AdamW)"},
                           {"Adam", {}, {{.k = 2, .sync_first_step = false}}}};
  for (const std::string& name : optim::names()) {
    optim::Settings settings;
    if (name == "LBFGS") settings = {{"max_iter", 2}, {"lr", 0.2}};
    if (name == "SSBroyden") settings = {{"max_iter", 2}};
    if (name == "SOAP" || name == "Shampoo") settings = {{"precondition_frequency", 3}, {"max_precond_dim", 32}};
    if (name == "Prodigy") settings = {{"d0", 0.01}};
    rows.push_back({name, settings});
    rows.push_back({name, settings, {{.k = 3}}});
  }
  for (const Row& row : rows) {
    INFO(row.name << (row.lookahead ? " under Lookahead" : "") << " with " << row.settings.size() << " settings");
    body(row);
  }
}

/// Sets the gradient of `sign * (p - target)^4 / 4`, whose target moves with `t`, and returns that loss.
inline xg::Tensor pull(const Tensors& params, int t, double sign = 1) {
  xg::Tensor loss = xg::zeros({}, {.dtype = xg::float64});
  for (const xg::Tensor& p : params) {
    const xg::Tensor gap = p.detach().contiguous().to(xg::float64) - 0.3 * std::sin(t);
    p.set_grad((sign * gap * gap * gap).to(p.dtype()));
    loss = loss + sign * (gap * gap * gap * gap).sum() / 4;
  }
  return loss;
}

inline void train(optim::Optimizer& optimizer, const Tensors& params, int from, int to, double sign = 1) {
  for (int t = from; t < to; ++t) optimizer.step([&] { return pull(params, t, sign); });
}

inline Tensors copies(const Tensors& params, std::optional<xg::DType> dtype = {}) {
  Tensors result;
  for (const xg::Tensor& p : params)
    result.push_back(p.detach().to(dtype.value_or(p.dtype())).clone().requires_grad_());
  return result;
}

inline Tensors usual(xg::DType dtype = xg::float32) {
  return test::start({{3, 7}, {5}, {}, {2, 1, 2, 2}, {0, 3}}, dtype);
}

}  // namespace test
