// xgrad's side of table_ops.py. Commands are the program's arguments, or else the lines of its standard input:
//
//   MILLISECONDS;ROW;DTYPE;PASSES;INPUT;INPUT...
//
// PASSES is "forward" or "both". An INPUT is "SHAPE LOW HIGH DTYPE LAYOUT", such as "500x500 -2 2 float32 transposed".
// The row is called for about so many milliseconds, on one thread. The answer is the seconds of the best call and the
// sum of the results' magnitudes, or "refused" and the error.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <limits>
#include <map>
#include <sstream>
#include <xgrad/xgrad.hpp>

#include "nn/table.hpp"
#include "ops/extra_table.hpp"

namespace {

using test::Subject;
using test::Tensors;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

xg::DType dtype_named(const std::string& name) {
  static const std::map<std::string, xg::DType> dtypes = {{"float32", xg::float32},
                                                          {"float64", xg::float64},
                                                          {"bfloat16", xg::bfloat16},
                                                          {"int64", xg::int64},
                                                          {"bool", xg::boolean}};
  return dtypes.at(name);
}

Subject find_row(const std::string& name) {
  for (const auto* table : {&test::op_table, &bench::extra_table}) {
    for (const test::OpRow& row : *table) {
      if (name == row.python + " on " + row.inputs)
        return {nullptr, [&row](const Tensors& x) { return Tensors{row(x)}; }};
    }
  }
  static const std::vector<test::LayerRow> layers = test::layer_table();
  for (const test::LayerRow& row : layers) {
    if (name == row.name) return row.make();
  }
  throw std::invalid_argument("no row is called '" + name + "'");
}

/// The input at `place` among a row's. ops.py makes the same numbers.
xg::Tensor make_input(const std::string& text, std::int64_t place) {
  static const xg::Tensor uniform = [] {
    xg::manual_seed(0);
    return xg::rand({1 << 21}).to(xg::float64);
  }();
  const std::vector<std::string> words = split(text, ' ');
  std::vector<std::int64_t> sizes;
  if (words.at(0) != "()") {
    for (const std::string& size : split(words[0], 'x')) sizes.push_back(std::stoll(size));
  }
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  const double low = std::stod(words.at(1));
  const double high = std::stod(words.at(2));
  const xg::DType dtype = dtype_named(words.at(3));

  xg::Tensor x = uniform.narrow(0, 100'003 * place, count).view(sizes) * (high - low) + low;
  x = (is_floating_point(dtype) ? x : x.floor()).to(dtype);
  if (words.at(4) == "transposed") x = x.transpose(-1, -2).contiguous().transpose(-1, -2);
  if (words.at(4) == "expanded") x = x.narrow(0, 0, 1).expand(sizes);
  return x.detach().requires_grad_(is_floating_point(dtype));
}

/// Most rows share their inputs, which take longer to make than many ops.
xg::Tensor cached_input(const std::string& text, std::int64_t place) {
  static std::map<std::pair<std::string, std::int64_t>, xg::Tensor> cache;
  if (cache.size() > 100) cache.clear();
  xg::Tensor& input = cache[{text, place}];
  if (!input.defined()) input = make_input(text, place);
  return input;
}

/// The seconds of the best call. There are at least two, as the first may set things up.
double best_time(const std::function<void()>& call, double budget) {
  double best = std::numeric_limits<double>::infinity();
  double spent = 0;
  for (int calls = 0; calls < 2 || spent < budget; ++calls) {
    // Not the thread's own clock, which stands still now and then in a virtual machine.
    const auto start = std::chrono::steady_clock::now();
    call();
    const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, elapsed);
    spent += elapsed;
  }
  return best;
}

void time_case(const std::vector<std::string>& fields) {
  const Subject row = find_row(fields.at(1));
  if (row.module) row.module->to(dtype_named(fields.at(2)));
  const bool backward = fields.at(3) == "both";
  Tensors inputs;
  Tensors leaves;
  for (std::size_t i = 4; i < fields.size(); ++i) {
    inputs.push_back(cached_input(fields[i], std::ssize(inputs)));
    if (inputs.back().requires_grad()) leaves.push_back(inputs.back());
  }

  xg::manual_seed(0);
  double magnitude = 0;
  xg::GradOptions options{.allow_unused = true};
  for (const xg::Tensor& y : row.call(inputs)) {
    magnitude += y.detach().to(xg::float64).abs().sum().item<double>();
    if (backward) options.grad_outputs.push_back(xg::ones(y.shape(), {.dtype = y.dtype()}));
  }
  const auto call = [&] {
    const Tensors outputs = row.call(inputs);
    if (backward) xg::grad(outputs, leaves, options);
  };
  const double seconds = best_time(call, std::stod(fields[0]) / 1e3);
  std::cout << seconds << ' ' << magnitude << '\n';
}

void answer(const std::string& line) {
  try {
    time_case(split(line, ';'));
  } catch (const xg::Error& error) {
    std::cout << "refused " << split(error.what(), '\n').at(0) << '\n';
  }
  std::cout.flush();
}

}  // namespace

int main(int argc, char** argv) {
  xg::set_num_threads(1);
  std::cout.precision(9);
  try {
    for (int i = 1; i < argc; ++i) answer(argv[i]);
    for (std::string line; argc == 1 && std::getline(std::cin, line);) answer(line);
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
  return 0;
}
