#include <xgrad/xtensor.hpp>

#include "support/check.hpp"

using test::distance;
using xg::Tensor;

TEST_CASE("xtensor computes right shapes under this build's flags") {
  const xt::xarray<float> a = xt::ones<float>({3, 4});
  CHECK(xt::eval(a + a).dimension() == 2);
}

TEST_CASE("a model trains on a user's xarray and is read back as a view") {
  const xt::xarray<double> inputs = {{1, 0}, {0, 1}, {1, 1}, {2, -1}};
  const xt::xarray<double> truth = {3, -2};
  const Tensor x = xg::from_xtensor(inputs);
  const Tensor y = xg::from_xtensor(xt::sum(inputs * truth, {1}));
  const Tensor w = xg::zeros({2}, {.dtype = xg::float64, .requires_grad = true});
  const auto learned = xg::as_xtensor<double>(w);
  for (int step = 0; step < 200; ++step) {
    const Tensor gradient = xg::grad((x.matmul(w) - y).square().mean(), {w})[0];
    const xg::NoGradGuard no_grad;
    w -= 0.2 * gradient;
  }
  CHECK(&learned(0) == w.data_ptr<double>());
  CHECK(xt::amax(xt::abs(learned - truth))() < 1e-12);
  STATIC_REQUIRE_FALSE(std::is_assignable_v<decltype(learned(0)), double>);
}

TEST_CASE("an xtensor view follows any strides and keeps the memory alive") {
  const auto make = [] { return xg::arange(24.0).view({2, 3, 4}); };
  const std::vector<Tensor> layouts = {
      make(),          make().permute({2, 0, 1}),      make()[{{}, {1, 2}, {1, {}, 2}}],
      make()[1][2][3], make()[0][0].expand({2, 1, 4}), make().narrow(1, 0, 0)};
  for (const Tensor& x : layouts) {
    INFO(x);
    const auto view = xg::as_xtensor<float>(x);
    const xt::xarray<float> doubled = view + view;
    CHECK(xg::from_xtensor(view).equal(x));
    CHECK(xg::from_xtensor(doubled).equal(2 * x));
  }
  const auto orphan = xg::as_xtensor<float>(make()[1]);
  const Tensor likely_in_freed_memory = xg::zeros({24});
  CHECK(orphan(2, 3) == 23);
  CHECK_ERROR("float64", xg::as_xtensor<double>(make()));
}

TEST_CASE("from_xtensor copies in row-major order and follows its options") {
  const xt::xarray<int, xt::layout_type::column_major> columns = {{1, 2, 3}, {4, 5, 6}};
  CHECK(test::same_bits(xg::from_xtensor(columns), xg::tensor({{1, 2, 3}, {4, 5, 6}}, {.dtype = xg::int32})));
  CHECK(xg::from_xtensor(columns > 2).dtype() == xg::boolean);
  CHECK(xg::from_xtensor(columns, {.dtype = xg::float32, .requires_grad = true}).requires_grad());
}

TEST_CASE("a writable xtensor view counts as a change") {
  const Tensor w = xg::ones({2, 2}, {.requires_grad = true});
  CHECK_ERROR("NoGradGuard", xg::as_writable_xtensor<float>(w));
  CHECK_ERROR("load_state_dict", xg::as_writable_xtensor<float>(xg::detail::snapshot(w)));
  const Tensor before = (w * w).sum();
  Tensor during;
  {
    auto view = xg::as_writable_xtensor<float>(w.detach().t());
    CHECK_ERROR("mul", before.backward());
    during = (w * w).sum();
    view = xt::xarray<float>{{1, 2}, {3, 4}};
    view(0, 0) = 9;
  }
  CHECK(distance(w, {9, 3, 2, 4}) == 0);
  CHECK_ERROR("mul", during.backward());
}

TEST_CASE("an xtensor container is moved in or borrowed without a copy") {
  xt::xtensor<double, 2> rows = {{1, 2, 3}, {4, 5, 6}};
  const Tensor borrowed = xg::borrow_xtensor(rows, {.requires_grad = true});
  rows(0, 0) = 7;
  borrowed.square().sum().backward();
  CHECK(distance(borrowed.grad(), {14, 4, 6, 8, 10, 12}) == 0);
  xg::borrow_xtensor(xt::strided_view(rows, {xt::all(), 1})).fill_(0);
  CHECK(distance(borrowed, {7, 0, 3, 4, 0, 6}) == 0);
  CHECK_ERROR("const", xg::borrow_xtensor(std::as_const(rows)).fill_(0));
  CHECK_ERROR("not float32", xg::borrow_xtensor(rows, {.dtype = xg::float32}));
  CHECK(xg::from_xtensor(rows).data_ptr<double>() != rows.data());
  CHECK(
      xg::from_xtensor(xt::adapt(rows.data(), 6, xt::no_ownership(), std::vector<std::size_t>{6})).data_ptr<double>() !=
      rows.data());

  const double* memory = rows.data();
  const xg::Tensor taken = xg::from_xtensor(std::move(rows));
  CHECK(taken.data_ptr<double>() == memory);
  xt::xarray<float, xt::layout_type::column_major> columns = {{1, 2, 3}, {4, 5, 6}};
  CHECK(xg::from_xtensor(xt::xarray<float, xt::layout_type::column_major>(columns)).is_contiguous());
  const float* first = columns.data();
  const Tensor kept = xg::borrow_xtensor(std::move(columns));
  CHECK((kept.data_ptr<float>() == first && distance(kept, {1, 2, 3, 4, 5, 6}) == 0));
  CHECK(xg::from_xtensor(xt::xarray<int>(xt::ones<int>({1, 3, 1}))).mul_(2).sum().item<int>() == 6);
  CHECK(xg::from_xtensor(xt::xarray<bool>(xt::zeros<bool>({0, 2}))).shape() == xg::Shape{0, 2});
}
