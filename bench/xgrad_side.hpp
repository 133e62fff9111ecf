#pragma once

// What all of xgrad's sides give to serve.hpp.

#include <xgrad/tensor/memory.hpp>
#include <xgrad/tensor/profiler.hpp>
#include <xgrad/tensor/simd.hpp>
#include <xgrad/tensor/threads.hpp>

#include "serve.hpp"

namespace bench {

inline Side xgrad_side(decltype(Side::load) load) {
  const auto profile = [](Workload& workload, std::int64_t steps) {
    const xgrad::Profiler profiler;
    for (std::int64_t i = 0; i < steps; ++i) workload.step();
    std::cout << profiler;
  };
  return {.info = xgrad::runtime_info,
          .set_threads = xgrad::set_num_threads,
          .load = std::move(load),
          .release = xgrad::empty_cache,
          .profile = profile};
}

}  // namespace bench
