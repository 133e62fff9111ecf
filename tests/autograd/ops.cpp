// The checks that every row of the op table goes through.

#include <cmath>
#include <iterator>
#include <sstream>

#include "op_table.hpp"

namespace {

using test::OpRow;
using xg::Tensor;
using Tensors = std::vector<Tensor>;

const xg::State& recorded_ops() {
  static const xg::State all = test::read_json("autograd/reference/ops.json");
  return all;
}

xg::DType dtype_named(const std::string& variant) {
  for (int i = 0; i < 8; ++i) {
    if (to_string(static_cast<xg::DType>(i)) == variant) return static_cast<xg::DType>(i);
  }
  return variant == "special" ? xg::float32 : xg::float64;
}

xg::Shape input_shape(const std::string& word, const std::string& variant) {
  xg::Shape shape;
  for (const char letter : word.starts_with("each") ? "2x3" : word) {
    if (variant == "scalar" || letter < '0' || letter > '9') continue;
    const int size = letter - '0';
    const int large = size == 2 ? 37 : size == 3 ? 67 : size;
    shape.push_back(variant == "large" ? large : variant == "empty" && size == 2 ? 0 : size);
  }
  return shape;
}

double input_element(std::int64_t i, std::int64_t k, char range, const std::string& variant) {
  const double low = range == '+' ? 0.2 : range == '~' ? -0.9 : -2;
  const double high = range == '+' ? 3 : -low;
  const auto draw = static_cast<double>((31 * i * i + 7919 * i + 2977 * k + 1234) % 10007);
  const double x = low + (high - low) * (draw + 0.5) / 10007;
  if (variant == "ties") return std::nearbyint(x);
  if (variant == "nan" && i == 1) return NAN;
  if (variant == "inf" && (i == 1 || i == 3 + k)) return i == 1 ? INFINITY : -INFINITY;
  if (variant == "bool") return x > 0.1 ? 1 : 0;
  if (variant == "uint8") return std::nearbyint(3 * std::abs(x));
  return variant.starts_with("int") ? std::nearbyint(3 * x) : x;
}

/// The inputs that reference/ops.py makes for this variant.
Tensors make_inputs(const OpRow& row, const std::string& variant) {
  std::istringstream text(row.inputs);
  const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
  const std::vector<double> special = test::numbers(recorded_ops()["special values"]);
  Tensors inputs;
  for (std::int64_t k = 0; k < std::ssize(words); ++k) {
    xg::Shape shape = input_shape(words[k], variant);
    if (variant == "special") shape = {words.size() == 1 ? special.size() : 81};
    std::vector<double> values(shape.numel());
    for (std::int64_t i = 0; i < shape.numel(); ++i) {
      values[i] = variant != "special" ? input_element(i, k, words[k].back(), variant)
                  : words.size() == 1  ? special[i]
                                       : special[k == 0 ? i % 9 : i / 9];
    }
    const xg::DType dtype = dtype_named(variant);
    inputs.push_back(xg::from_vector(values, shape, {.dtype = dtype, .requires_grad = is_floating_point(dtype)}));
  }
  return inputs;
}

double weight(std::size_t i) { return 1.5 + std::sin(1.7 * static_cast<double>(i)); }

Tensor weights_like(const Tensor& x) {
  std::vector<double> weights(x.numel());
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = weight(i);
  return xg::from_vector(weights, x.shape(), {.dtype = x.dtype()});
}

/// The result, and then the inputs' gradients if it has any.
Tensors outcome(const OpRow& row, const Tensors& inputs,
                const std::function<Tensor(const Tensor&)>& lay_out = xg::clone) {
  Tensors all{row(inputs)};
  if (!all[0].requires_grad()) return all;
  const Tensor seed = lay_out(weights_like(all[0]));
  for (const Tensor& grad : xg::grad(all[0], inputs, {.grad_outputs = {seed}, .materialize_grads = true})) {
    all.push_back(grad);
  }
  return all;
}

struct Tolerance {
  double relative;
  double absolute;
  /// Where the expected value is not finite, any will do.
  bool only_finite = false;
};

/// Describes the elements that are off, or is empty.
std::string mismatches(const std::vector<double>& actual, const std::vector<double>& expected, Tolerance tolerance) {
  if (actual.size() != expected.size()) return "the sizes differ";
  std::ostringstream text;
  text.precision(12);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    const double allowed = tolerance.absolute + tolerance.relative * std::abs(expected[i]);
    const bool both_nan = std::isnan(actual[i]) && std::isnan(expected[i]);
    if (std::isfinite(expected[i]) ? std::abs(actual[i] - expected[i]) <= allowed : both_nan || tolerance.only_finite)
      continue;
    text << "[" << i << "] is " << actual[i] << ", not " << expected[i] << "; ";
    if (text.tellp() > 400) break;
  }
  return text.str();
}

/// Compares with every recorded element, or with their weighted sum.
std::string mismatches(const Tensor& x, const xg::State& expected, Tolerance tolerance) {
  const std::vector<double> values = x.to_vector<double>();
  if (expected.is_sequence()) return mismatches(values, test::numbers(expected), tolerance);
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = std::isnan(values[i]) ? 7 : !std::isinf(values[i]) ? values[i] : values[i] > 0 ? 11 : -13;
    sum += weight(i) * value;
    tolerance.absolute += tolerance.relative * weight(i) * std::abs(value);
  }
  return mismatches({sum}, {expected.real()}, {.relative = 0, .absolute = tolerance.absolute});
}

Tolerance tolerance_for(const OpRow& row, xg::DType dtype) {
  // PyTorch's derivative of digamma has nine digits. linalg.cpp holds ours to closed forms.
  if (dtype == xg::float64 && row.python.ends_with("gamma()")) return {.relative = 1e-9, .absolute = 1e-11};
  switch (dtype) {
    case xg::float16: return {.relative = 2e-3, .absolute = 2e-3};
    case xg::bfloat16: return {.relative = 1.6e-2, .absolute = 1.6e-2};
    case xg::float32: return {.relative = 2e-6, .absolute = 1e-37};
    default: return {.relative = 1e-11, .absolute = 1e-11};
  }
}

void for_each_row(const std::function<void(const OpRow&, const xg::State& recorded)>& check) {
  for (const OpRow& row : test::op_table) {
    const std::string name = row.python + " on " + row.inputs;
    INFO(name);
    const std::string error = test::error_of([&] { check(row, recorded_ops()[name]); });
    CHECK(error == "no error");
  }
}

void compare_with_pytorch(const std::string& variant) {
  for_each_row([&](const OpRow& row, const xg::State& recorded) {
    INFO(variant);
    if (!recorded.contains(variant)) {
      // PyTorch refuses these inputs. We may refuse too, but only with an xgrad::Error.
      if (variant != "special") CHECK_NOTHROW(test::error_of([&] { outcome(row, make_inputs(row, variant)); }));
      return;
    }
    const std::vector<xg::State>& expected = recorded[variant].elements();
    const Tensors inputs = make_inputs(row, variant);
    const Tensors actual = outcome(row, inputs);
    CHECK(to_string(actual[0].dtype()) == to_string(static_cast<xg::DType>(expected[0].integer())));
    CHECK(std::vector<double>(actual[0].shape().begin(), actual[0].shape().end()) == test::numbers(expected[1]));
    Tolerance tolerance = tolerance_for(row, inputs[0].is_floating_point() ? inputs[0].dtype() : actual[0].dtype());
    CHECK_THAT(mismatches(actual[0], expected[2], tolerance), Catch::Matchers::Equals(""));
    if (variant == "special") tolerance = {.relative = 1e-5, .absolute = 1e-6, .only_finite = true};
    for (std::size_t k = 0; k + 3 < expected.size(); ++k) {
      INFO("gradient of input " << k);
      if (expected[k + 3].is_none()) continue;
      const Tensor grad = actual.size() > 1 ? actual[k + 1] : Tensor();
      CHECK((grad.shape() == inputs[k].shape() && grad.dtype() == inputs[k].dtype()));
      CHECK_THAT(mismatches(grad, expected[k + 3], tolerance), Catch::Matchers::Equals(""));
    }
  });
}

/// `relative` counts against each tensor's largest element, since sums cancel.
void compare_outcomes(const Tensors& actual, const Tensors& expected, double relative) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (test::same_bits(actual[i], expected[i])) continue;
    INFO((i == 0 ? "result" : "gradient"));
    const std::vector<double> values = expected[i].to_vector<double>();
    double largest = 1;
    for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    CHECK(actual[i].shape() == expected[i].shape());
    CHECK_THAT(mismatches(actual[i].to_vector<double>(), values, {.relative = 0, .absolute = relative * largest}),
               Catch::Matchers::Equals(""));
  }
}

Tensors leaves(Tensors inputs, const std::function<Tensor(const Tensor&)>& change) {
  for (Tensor& x : inputs) x = change(x.detach()).detach().requires_grad_();
  return inputs;
}

/// The same values with the dimensions in reverse order in memory, gaps of NaN between them, and an offset.
Tensor strided(const Tensor& x) {
  xg::Shape reversed;
  xg::Dims order;
  for (std::int64_t d = x.dim() - 1; d >= 0; --d) {
    reversed.push_back(x.size(d));
    order.push_back(d);
  }
  reversed.push_back(2);
  return xg::full(reversed, NAN, {.dtype = x.dtype()}).select(-1, 1).permute(order).copy_(x);
}

/// The same values in rows that are contiguous, but lie apart.
Tensor spaced(const Tensor& x) {
  return x.dim() == 0 ? x : xg::pad(x, {1, 2}, {.value = NAN}).narrow(-1, 1, x.size(-1));
}

}  // namespace

TEST_CASE("ops match PyTorch in values and gradients") { compare_with_pytorch("plain"); }
TEST_CASE("ops match PyTorch at ties and zeros") { compare_with_pytorch("ties"); }
TEST_CASE("ops match PyTorch on empty tensors") { compare_with_pytorch("empty"); }
TEST_CASE("ops match PyTorch on scalars") { compare_with_pytorch("scalar"); }
TEST_CASE("ops match PyTorch on long dimensions") { compare_with_pytorch("large"); }

TEST_CASE("ops match PyTorch in second derivatives") {
  for_each_row([](const OpRow& row, const xg::State& recorded) {
    if (!recorded.contains("second")) return;
    const Tensors inputs = make_inputs(row, "plain");
    const Tensor y = row(inputs);
    Tensor total = xg::zeros({});
    for (const Tensor& grad :
         xg::grad(y, inputs, {.grad_outputs = {weights_like(y)}, .create_graph = true, .materialize_grads = true})) {
      total = total + (grad * weights_like(grad)).sum();
    }
    const Tensors seconds = xg::grad(total, inputs, {.materialize_grads = true});
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      CHECK_THAT(mismatches(seconds[k], recorded["second"].elements()[k], tolerance_for(row, xg::float64)),
                 Catch::Matchers::Equals(""));
    }
  });
}

TEST_CASE("ops match PyTorch in every dtype") {
  for (const char* dtype : {"bool", "uint8", "int32", "int64", "float16", "bfloat16"}) compare_with_pytorch(dtype);
}

TEST_CASE("ops match PyTorch on special values, on every SIMD target") {
  test::on_every_simd_target([] {
    for (const char* variant : {"nan", "inf", "special"}) compare_with_pytorch(variant);
  });
}

TEST_CASE("ops promote dtypes as PyTorch does") {
  for_each_row([](const OpRow& row, const xg::State& recorded) {
    if (!recorded.contains("promotions")) return;
    const std::string& digits = recorded["promotions"].string();
    for (std::size_t i = 0; i < digits.size(); ++i) {
      if (digits[i] == '-') continue;
      const Tensor a = xg::ones(i < 128 ? xg::Shape{1} : xg::Shape(), {.dtype = static_cast<xg::DType>(i / 8 % 8)});
      const Tensor b = xg::ones(i / 64 % 2 == 0 ? xg::Shape{1} : xg::Shape(), {.dtype = static_cast<xg::DType>(i % 8)});
      INFO(a.dtype() << a.shape() << " and " << b.dtype() << b.shape());
      CHECK(row({a, b}).dtype() == static_cast<xg::DType>(digits[i] - '0'));
    }
  });
}

TEST_CASE("ops pass first- and second-order gradient checks") {
  const xg::GradcheckOptions tight{.atol = 1e-7, .rtol = 1e-6};
  for_each_row([&](const OpRow& row, const xg::State& recorded) {
    for (const char* variant : {"plain", "empty"}) {
      INFO(variant);
      if (!recorded.contains(variant)) continue;
      const Tensors inputs = make_inputs(row, variant);
      if (recorded[variant].size() == 3 || test::distance(row(inputs).isnan().sum(), {0}) > 0) continue;
      for (const Tensors& laid_out : {inputs, leaves(inputs, strided)}) {
        CHECK(xg::gradcheck(row, laid_out, tight));
        CHECK(xg::gradgradcheck(row, laid_out, tight));
      }
    }
  });
}

TEST_CASE("ops give the same on strided and broadcast inputs") {
  for_each_row([](const OpRow& row, const xg::State& recorded) {
    for (const char* variant : {"plain", "large"}) {
      INFO(variant);
      if (!recorded.contains(variant)) continue;
      const Tensors inputs = make_inputs(row, variant);
      const Tensors expected = outcome(row, inputs);
      for (const auto lay_out : {strided, spaced}) {
        compare_outcomes(outcome(row, leaves(inputs, lay_out), lay_out), expected, 1e-12);
      }
      for (const std::int64_t dim : {0, -1}) {
        const Tensors broadcast = leaves(
            inputs, [dim](const Tensor& x) { return x.numel() > 1 ? x.narrow(dim, 0, 1).expand(x.shape()) : x; });
        compare_outcomes(outcome(row, broadcast), outcome(row, leaves(broadcast, xg::clone)), 1e-12);
      }
    }
  });
}

TEST_CASE("ops in float32 follow float64, on every SIMD target") {
  for_each_row([](const OpRow& row, const xg::State& recorded) {
    const Tensors inputs = make_inputs(row, recorded.contains("large") && row.python != "a.prod()" ? "large" : "plain");
    const Tensors narrow = leaves(inputs, [](const Tensor& x) { return x.to(xg::float32); });
    const Tensors wide = leaves(narrow, [](const Tensor& x) { return x.to(xg::float64); });
    const Tensors expected = outcome(row, wide);
    test::on_every_simd_target([&] {
      compare_outcomes(outcome(row, narrow), expected, 5e-6);
      compare_outcomes(outcome(row, wide), expected, 1e-12);
    });
  });
}

TEST_CASE("ops give the same on any number of threads") {
  for_each_row([](const OpRow& row, const xg::State& recorded) {
    if (!recorded.contains("large")) return;
    // Tiling takes the inputs past the size at which threads join in.
    const Tensors inputs = leaves(make_inputs(row, "large"), [&](const Tensor& x) {
      return x.dim() == 2 && x.size(0) == 37 && row.python.find("matmul") == std::string::npos ? x.repeat({21, 1}) : x;
    });
    if (test::error_of([&] { row(inputs); }) != "no error") return;
    Tensors alone;
    test::with_threads(1, [&] { alone = outcome(row, inputs); });
    test::with_threads(3, [&] { compare_outcomes(outcome(row, inputs), alone, 1e-12); });
  });
}

TEST_CASE("ops give the same when compiled and replayed on other inputs") {
  static constexpr std::array data_dependent{"compile: nonzero", "compile: unique", "compile: bincount",
                                             "compile: repeat_interleave", "compile: one_hot without"};
  for_each_row([](const OpRow& row, const xg::State& recorded) {
    for (const char* variant : {"plain", "large", "scalar", "empty", "bfloat16", "int32"}) {
      INFO(variant);
      if (!recorded.contains(variant)) continue;
      const Tensors inputs = make_inputs(row, variant);
      Tensors others = inputs;
      for (Tensor& x : others)
        x = x.is_floating_point() ? (x.detach() * 0.625).requires_grad_() : x.flatten().flip(0).view(x.shape());
      const auto compiled = xg::compile([&](const Tensors& given) { return outcome(row, given); });
      if (const std::string error = test::error_of([&] { compiled(others); }); error != "no error") {
        // Only an op whose shape depends on data may refuse.
        const bool counts =
            std::ranges::any_of(data_dependent, [&](const char* op) { return error.find(op) != std::string::npos; });
        if (!counts) CHECK(error == test::error_of([&] { outcome(row, others); }));
        continue;
      }
      compare_outcomes(compiled(inputs), outcome(row, inputs), inputs[0].dtype() == xg::bfloat16 ? 1e-2 : 1e-12);
      CHECK(compiled.replays() == 1);
    }
  });
}
