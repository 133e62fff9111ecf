#include "support/check.hpp"

#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <xgrad/autograd/internal/access.hpp>

namespace test {
namespace {

struct AtExit {
  std::function<void()> action;
  ~AtExit() { action(); }
};

xg::State to_state(const nlohmann::ordered_json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) {
    const auto text = json.get<std::string>();
    return text == "nan" || text == "inf" || text == "-inf" ? xg::State(std::stod(text)) : xg::State(text);
  }
  xg::State result = json.is_array() ? xg::State::list() : xg::State::dict();
  for (const auto& item : json.items()) {
    if (json.is_array()) {
      result.elements().push_back(to_state(item.value()));
    } else {
      result[item.key()] = to_state(item.value());
    }
  }
  return result;
}

}  // namespace

double distance(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double largest = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    const double gap = std::abs(actual[i] - expected[i]);
    if (std::isnan(gap)) return INFINITY;
    largest = std::max(largest, gap);
  }
  return largest;
}

double distance(const xg::Tensor& actual, const std::vector<double>& expected) {
  return distance(actual.to_vector<double>(), expected);
}

double distance(const xg::Tensor& actual, const xg::Tensor& expected) {
  return actual.shape() == expected.shape() ? distance(actual, expected.to_vector<double>()) : INFINITY;
}

bool same_bits(const xg::Tensor& a, const xg::Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  const xg::Tensor x = a.detach().contiguous();
  const xg::Tensor y = b.detach().contiguous();
  const auto bytes = x.numel() * element_size(x.dtype());
  return bytes == 0 || std::memcmp(xg::detail::array(x).data, xg::detail::array(y).data, bytes) == 0;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const xg::Error& error) {
    return error.what();
  }
  return "no error";
}

std::string warnings_of(const std::function<void()>& action) {
  const std::ostringstream text;
  const AtExit restore{[previous = std::cerr.rdbuf(text.rdbuf())] { std::cerr.rdbuf(previous); }};
  action();
  return text.str();
}

void on_every_simd_target(const std::function<void()>& body) {
  const AtExit restore{[previous = xg::detail::simd_target()] { xg::detail::set_simd_target(previous); }};
  for (const auto target : xg::detail::supported_simd_targets()) {
    INFO("SIMD target " << to_string(target));
    xg::detail::set_simd_target(target);
    body();
  }
}

void with_threads(int count, const std::function<void()>& body) {
  const AtExit restore{[previous = xg::get_num_threads()] { xg::set_num_threads(previous); }};
  INFO(count << " threads");
  xg::set_num_threads(count);
  body();
}

xg::State read_json(const std::string& relative_path) {
  std::ifstream file(std::string(XGRAD_TEST_DIR) + "/" + relative_path);
  REQUIRE(file.is_open());
  return to_state(nlohmann::ordered_json::parse(file));
}

std::vector<double> numbers(const xg::State& list) {
  if (!list.is_sequence()) return {list.real()};
  std::vector<double> all;
  for (const xg::State& element : list.elements()) {
    const std::vector<double> part = numbers(element);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace test
