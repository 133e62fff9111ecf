#pragma once

#include <xgrad/xgrad.hpp>

namespace bench {

namespace xg = xgrad;
namespace nn = xgrad::nn;
using xg::Tensor;

/// A network with its fixed batch. Members are drawn in the order of their declaration, which models.py follows.
struct Model : nn::Module {
  virtual Tensor loss() = 0;
};

}  // namespace bench
