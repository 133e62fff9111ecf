#pragma once

#include <functional>
#include <string>
#include <xgrad/autograd/autograd.hpp>

#include "support/catch.hpp"

namespace xg = xgrad;

namespace test {

/// The largest absolute difference. Equal infinities and two NaNs count as none; a lone NaN or unequal sizes as
/// infinite.
double distance(const std::vector<double>& actual, const std::vector<double>& expected);
double distance(const xg::Tensor& actual, const std::vector<double>& expected);
double distance(const xg::Tensor& actual, const xg::Tensor& expected);

/// Whether dtypes, shapes and every bit agree.
bool same_bits(const xg::Tensor& a, const xg::Tensor& b);

/// The message of the `xgrad::Error` that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// What `action` writes to `std::cerr`.
std::string warnings_of(const std::function<void()>& action);

/// Runs `body` once on every SIMD target that this machine has.
void on_every_simd_target(const std::function<void()>& body);

/// Runs `body` with the given number of threads.
void with_threads(int count, const std::function<void()>& body);

/// Reads a JSON file under tests/. The strings "nan", "inf" and "-inf" become those numbers.
xg::State read_json(const std::string& relative_path);
/// The numbers of a list, flattened if it is nested.
std::vector<double> numbers(const xg::State& list);

}  // namespace test

/// Checks that the statement throws an `xgrad::Error` whose message holds `text`.
#define CHECK_ERROR(text, ...) CHECK_THAT(test::error_of([&] { __VA_ARGS__; }), ContainsSubstring(text))
