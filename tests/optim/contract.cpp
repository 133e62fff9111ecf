#include <xgrad/autograd/internal/access.hpp>

#include "rows.hpp"

// What every optimizer promises.

using namespace test;

TEST_CASE("contract: a run resumed at any step goes on bit for bit") {
  const xg::DType dtype = GENERATE(xg::float32, xg::float64, xg::bfloat16);
  for_each_row([&](const Row& row) {
    const Tensors params = usual(dtype);
    const auto optimizer = row.make(params, {{"master_weights", true}});
    optimizer->param_groups()[0].set_lr(optimizer->defaults().lr() * 0.75);
    // The state dicts stay in memory while the run goes on.
    std::vector<std::pair<Tensors, xg::State>> saved;
    for (int t = 0; t < 6; ++t) {
      saved.emplace_back(copies(params), optimizer->state_dict());
      train(*optimizer, params, t, t + 1);
    }
    for (int t = 0; t < 6; ++t) {
      const auto& [weights, state] = saved[t];
      const auto resumed = row.make(weights);
      resumed->load_state_dict(state);
      train(*resumed, weights, t, 6);
      CHECK(same_bits(flat(weights), flat(params)));
      CHECK(same_state(resumed->state_dict(), optimizer->state_dict()));
    }
    optimizer->load_state_dict(saved[0].second);
    CHECK(same_state(optimizer->state_dict(), saved[0].second));
  });
}

TEST_CASE("contract: a group behaves as an optimizer of its own, and an added one starts fresh") {
  for_each_row([](const Row& row) {
    const Tensors all = usual();
    const Tensors apart = copies(all);
    const double lr = optim::default_options(row.name).lr() / 2;
    const auto together = row.make({all[0]});
    if (row.is_quasi_newton()) {
      CHECK_ERROR("one group", together->add_param_group({all[1]}));
      CHECK_ERROR("one group", row.make({{all[0]}, {all[1]}}));
      CHECK(together->param_groups().size() == 1);
      return;
    }
    train(*together, {all[0]}, 0, 2);
    together->add_param_group({{all[1], all[3]}, {{"lr", lr}}});
    train(*together, all, 2, 7);
    train(*row.make({apart[0]}), {apart[0]}, 0, 7);
    train(*row.make({apart[1], apart[3]}, {{"lr", lr}}), apart, 2, 7);
    // Prodigy's estimate and AdamWeightDecayX's step count serve all groups.
    CHECK(same_bits(flat(all), flat(apart)) == (!row.couples() && row.name != "AdamWeightDecayX"));
    CHECK_FALSE(same_bits(all[1], usual()[1]));
  });
}

TEST_CASE("contract: a parameter without a gradient is untouched, and no step is counted for it") {
  for_each_row([](const Row& row) {
    const Tensors params = usual();
    const bool decays = optim::default_options(row.name).has("weight_decay");
    optim::Settings settings;
    if (decays) settings.push_back({"weight_decay", 0.1});
    const auto optimizer = row.make(params, settings);
    train(*optimizer, {params[0]}, 0, 5);
    CHECK(same_bits(params[1], usual()[1]));
    CHECK(same_bits(params[3], usual()[3]));
    CHECK_FALSE(optimizer->state_dict()[row.lookahead ? "fast_state" : "state"].contains(1));
    if (row.lookahead) return;

    const xg::Tensor moved = params[0].detach().clone();
    optimizer->zero_grad();
    train(*optimizer, {params[1]}, 5, 7);
    CHECK(same_bits(params[0], moved));
  });
}

TEST_CASE("contract: 16-bit parameters take the float32 step, rounded to nearest even") {
  const xg::DType dtype = GENERATE(xg::float16, xg::bfloat16);
  const bool master = GENERATE(false, true);
  test::on_every_simd_target([&] {
    for_each_row([&](const Row& row) {
      const Tensors narrow = usual(dtype);
      const Tensors wide = copies(narrow, xg::float32);
      const auto ours = row.make(narrow, {{"master_weights", master}});
      const auto exact = row.make(wide);
      if (row.is_quasi_newton() || row.name.starts_with("SAM") || (row.lookahead && !master)) {
        // These round more than once in a step.
        train(*ours, narrow, 0, 4);
        train(*exact, wide, 0, 4);
        CHECK(test::distance(flat(narrow), flat(wide)) < (row.is_quasi_newton() ? 0.1 : 0.02));
        return;
      }
      for (int t = 0; t < 4; ++t) {
        pull(narrow, t);
        for (std::size_t i = 0; i < wide.size(); ++i) {
          wide[i].set_grad(narrow[i].grad().to(xg::float32));
          if (!master) wide[i].detach().copy_(narrow[i].detach());
        }
        ours->step();
        exact->step();
        CHECK(same_bits(flat(narrow), flat(wide).to(dtype)));
      }
    });
  });
}

TEST_CASE("contract: stochastic rounding resumes bit for bit, whatever the threads and the strides") {
  const xg::DType dtype = GENERATE(xg::float16, xg::bfloat16);
  const Tensors initial = test::start({{9, 5}, {40011}}, dtype);
  for_each_row([&](const Row& row) {
    if (row.is_quasi_newton() || (row.lookahead && row.name != "Adam")) return;
    const Tensors one = copies(initial);
    Tensors two = copies(initial);
    two[0] = two[0].detach().t().contiguous().t().detach().requires_grad_();
    const optim::Settings stochastic = {{"stochastic_rounding", true}};
    test::with_threads(1, [&] { train(*row.make(one, stochastic), one, 0, 4); });
    test::with_threads(2, [&] {
      const auto first = row.make(two, stochastic);
      train(*first, two, 0, 2);
      const auto resumed = row.make(two);
      resumed->load_state_dict(first->state_dict());
      train(*resumed, two, 2, 4);
    });
    CHECK(same_bits(flat(one), flat(two)));
    const Tensors nearest = copies(initial);
    train(*row.make(nearest), nearest, 0, 4);
    // Prodigy gives itself master weights.
    if (row.name != "Prodigy") CHECK_FALSE(same_bits(flat(one), flat(nearest)));
  });
}

TEST_CASE("contract: state(p) is the parameter's part of the state dict") {
  for_each_row([](const Row& row) {
    if (row.is_quasi_newton() || row.name == "AdamWeightDecayX") return;
    const Tensors params = usual();
    const auto optimizer = row.make({{params[0]}, {params[1], params[3]}});
    CHECK(optimizer->state(params[3]).size() == 0);
    train(*optimizer, params, 0, 3);
    const xg::State all = optimizer->state_dict()[row.lookahead ? "fast_state" : "state"];
    CHECK(same_state(optimizer->state(params[3]), all.contains(2) ? all[2] : xg::State::dict()));
    CHECK_ERROR("state: the tensor of shape [] is none of", optimizer->state(params[2]));
  });
}

TEST_CASE("contract: strided parameters and gradients give the same bits, and their neighbours are left alone") {
  const xg::DType dtype = GENERATE(xg::float32, xg::float64, xg::float16);
  test::on_every_simd_target([&] {
    for_each_row([&](const Row& row) {
      const Tensors dense = test::start({{5, 7}, {19}, {1}, {33}}, dtype);
      const xg::Tensor memory = xg::full({200}, 7, {.dtype = dtype});
      const auto place = [&](const xg::Tensor& view, int i) {
        return view.copy_(dense[i].detach()).detach().requires_grad_();
      };
      const Tensors strided = {place(memory.narrow(0, 1, 35).view({7, 5}).t(), 0),
                               place(memory.narrow(0, 40, 38).view({19, 2}).select(1, 1), 1),
                               place(memory.narrow(0, 81, 1), 2), place(memory.narrow(0, 83, 33), 3)};
      train(*row.make(dense), dense, 0, 4);
      const auto optimizer = row.make(strided);
      for (int t = 0; t < 4; ++t) {
        optimizer->step([&] {
          xg::Tensor loss = pull(strided, t);
          strided[0].set_grad(strided[0].grad().t().contiguous().t());
          return loss;
        });
      }
      CHECK(same_bits(flat(strided), flat(dense)));
      CHECK((memory == 7).sum().item<int>() == 200 - 88);
    });
  });
}

TEST_CASE("contract: one thread and two give the same bits") {
  const Tensors initial = test::start({{9, 3001}, {13}, {20011}}, xg::float32);
  for_each_row([&](const Row& row) {
    if ((row.lookahead && row.name != "Adam") || row.name == "SSBroyden") return;  // which takes far fewer weights
    const Tensors one = copies(initial);
    const Tensors two = copies(initial);
    optim::Settings clip;
    if (!row.is_quasi_newton()) clip.push_back({"max_grad_norm", 50});
    test::with_threads(1, [&] { train(*row.make(one, clip), one, 0, 4); });
    test::with_threads(2, [&] { train(*row.make(two, clip), two, 0, 4); });
    CHECK(same_bits(flat(one), flat(two)));
  });
}

TEST_CASE("contract: maximize mirrors the step, and no step changes the gradient") {
  for_each_row([](const Row& row) {
    const Tensors down = usual();
    const Tensors up = usual();
    optim::Settings settings;
    if (optim::default_options(row.name).has("weight_decay")) settings = {{"weight_decay", 0.1}};
    train(*row.make(down, settings), down, 0, 4);
    settings.push_back({"maximize", true});
    const auto optimizer = row.make(up, settings);
    train(*optimizer, up, 0, 4, -1);
    CHECK(same_bits(flat(up), flat(down)));

    xg::Tensor given;
    optimizer->step([&] {
      xg::Tensor loss = pull(up, 4, -1);
      given = up[0].grad().clone();
      return loss;
    });
    CHECK(same_bits(up[0].grad(), given));
  });
}

TEST_CASE("contract: skip_nonfinite leaves weights and state, and the skip can be seen") {
  const double bad = GENERATE(NAN, -INFINITY);
  for_each_row([&](const Row& row) {
    const Tensors params = usual();
    const auto optimizer = row.make(params, {{"skip_nonfinite", true}});
    for (int t = 0; t < 4; ++t) {
      const xg::Tensor weights = flat(params);
      const xg::State state = optimizer->state_dict();
      optimizer->step([&] {
        xg::Tensor loss = pull(params, t);
        params[1].grad()[4] = bad;
        return loss;
      });
      CHECK(optimizer->skipped_steps() == t + 1);
      CHECK(same_bits(flat(params), weights));
      CHECK(same_state(optimizer->state_dict(), state));
      train(*optimizer, params, t, t + 1);
    }
    CHECK_FALSE(same_bits(flat(params), flat(usual())));
  });
}

TEST_CASE("contract: max_grad_norm is clip_grad_norm_ within the step") {
  for_each_row([](const Row& row) {
    const Tensors folded = usual();
    const Tensors apart = usual();
    if (row.is_quasi_newton()) {
      CHECK_ERROR("max_grad_norm must be unset", row.make(folded, {{"max_grad_norm", 0.5}}));
      return;
    }
    if (row.name.starts_with("SAM")) return;  // it takes no gradient from outside its closure
    train(*row.make(folded, {{"max_grad_norm", 0.5}}), folded, 0, 4);
    const auto plain = row.make(apart);
    for (int t = 0; t < 4; ++t) {
      pull(apart, t);
      CHECK(optim::clip_grad_norm_(apart, 0.5) > 0.5);
      plain->step();
    }
    CHECK(same_bits(flat(folded), flat(apart)));
  });
}

TEST_CASE("contract: a zero gradient gives no NaN, and a step spoils an older graph") {
  for_each_row([](const Row& row) {
    const Tensors params = usual(xg::float16);
    const auto optimizer = row.make(params);
    for (const xg::Tensor& p : params) p.set_grad(xg::zeros_like(p));
    for (int t = 0; t < 7; ++t) optimizer->step([] { return xg::zeros({}); });
    CHECK(flat(params).isfinite().all().item<bool>());

    const xg::Tensor stale = (params[0] * params[0]).sum();
    train(*optimizer, params, 0, 1);
    CHECK_THROWS_AS(stale.backward(), xg::Error);
  });
}

TEST_CASE("contract: an optimizer follows its parameters into another dtype") {
  for_each_row([](const Row& row) {
    const Tensors converted = usual();
    const Tensors kept = usual();
    const auto optimizer = row.make(converted);
    train(*optimizer, converted, 0, 2);
    optimizer->zero_grad();
    for (const xg::Tensor& p : converted) xg::detail::replace_array(p, xg::detail::array(p.detach().to(xg::float64)));
    train(*optimizer, converted, 2, 5);
    train(*row.make(kept), kept, 0, 5);
    CHECK(converted[0].dtype() == xg::float64);
    CHECK(test::distance(flat(converted), flat(kept)) < 1e-4);
  });
}

TEST_CASE("contract: a state of another shape or optimizer is refused whole") {
  for_each_row([](const Row& row) {
    const Tensors params = usual();
    const auto optimizer = row.make(params);
    train(*optimizer, params, 0, 2);
    const xg::State before = optimizer->state_dict();

    const Tensors others = test::start({{3, 7}, {6}, {}, {2, 1, 2, 2}, {0, 3}}, xg::float32);
    const auto misshapen = row.make(others, {{"lr", 0.123}});
    train(*misshapen, others, 0, 3);
    if ((row.name != "SGD" && row.name != "LARS") || !row.settings.empty()) {  // without momentum they keep nothing
      CHECK_ERROR(row.is_quasi_newton() ? "state[0]['" : "state[1]['",
                  optimizer->load_state_dict(misshapen->state_dict()));
    }
    CHECK_ERROR("the key 'optimizer'",
                optimizer->load_state_dict(optim::make(row.name == "Lion" ? "SGD" : "Lion", params)->state_dict()));
    CHECK(same_state(optimizer->state_dict(), before));
  });
}

TEST_CASE("contract: every number among the options is checked, and every option is printed") {
  for (const std::string& name : optim::names()) {
    const auto optimizer = optim::make(name, usual());
    CHECK(optimizer->name() == name);
    for (const auto& [option, value] : optimizer->defaults().settings()) {
      const std::string bad = xg::detail::message("{}: {} must be", name, option);
      CHECK_THAT(test::error_of([&, key = option] {
                   optim::make(name, usual(), {{key, NAN}});
                 }),
                 ContainsSubstring(bad));
      CHECK_THAT(optimizer->repr(), ContainsSubstring(xg::detail::message("    {}: {}\n", option, value)));
    }
    CHECK_ERROR("lr must be in [0, inf), but is -1", optim::make(name, usual(), {{"lr", -1}}));
  }
}
