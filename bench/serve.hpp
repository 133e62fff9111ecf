#pragma once

// One side of a comparison, as harness.py drives it. Commands are the program's arguments, or else the lines of its
// standard input, and each is answered with one line:
//
//   info                 the library's version and kernels
//   threads N            sets the number of threads
//   load KIND SIZES...   makes a workload from seed 0
//   run N                takes N steps, and answers with the seconds per step and the last step's loss
//   profile N            takes N steps, and prints what each op cost, on several lines; xgrad's sides only
//   release              drops the workload, and whatever memory the library keeps for reuse

#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <iterator>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

using Sizes = std::vector<std::int64_t>;

class Workload {
 public:
  virtual ~Workload() = default;
  virtual void step() = 0;
  /// A number that depends on all steps so far, by which the sides are seen to do the same work.
  virtual double loss() = 0;
};

struct Side {
  std::function<std::string()> info;
  std::function<void(int)> set_threads;
  std::function<std::unique_ptr<Workload>(const std::string& kind, const Sizes& sizes)> load;
  std::function<void()> release = [] {};
  std::function<void(Workload&, std::int64_t steps)> profile{};
};

inline void answer(const Side& side, std::unique_ptr<Workload>& workload, const std::string& line) {
  std::istringstream words(line);
  std::string command;
  std::string kind;
  words >> command;
  if (command == "load") words >> kind;
  const Sizes numbers(std::istream_iterator<std::int64_t>(words), {});

  if (command == "info") {
    std::cout << side.info();
  } else if (command == "threads") {
    side.set_threads(static_cast<int>(numbers.at(0)));
  } else if (command == "load") {
    workload.reset();
    workload = side.load(kind, numbers);
  } else if (command == "release") {
    workload.reset();
    side.release();
  } else if (command == "run" && workload) {
    const std::int64_t steps = numbers.at(0);
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < steps; ++i) workload->step();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << elapsed.count() / static_cast<double>(steps) << ' ' << workload->loss();
  } else if (command == "profile" && workload && side.profile) {
    side.profile(*workload, numbers.at(0));
  } else {
    throw std::invalid_argument("cannot do '" + line + "'");
  }
  std::cout << std::endl;
}

inline int serve(const Side& side, int argc, char** argv) {
  std::cout.precision(9);
  std::unique_ptr<Workload> workload;
  try {
    for (int i = 1; i < argc; ++i) answer(side, workload, argv[i]);
    for (std::string line; argc == 1 && std::getline(std::cin, line);) answer(side, workload, line);
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
  return 0;
}

}  // namespace bench
