#pragma once

#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace test {

using Tensors = std::vector<xg::Tensor>;

/// A module, which is empty for a plain function, and how to call it.
struct Subject {
  std::shared_ptr<xg::nn::Module> module;
  std::function<Tensors(const Tensors&)> call;
};

struct LayerRow {
  std::string name;
  Subject (*make)();
};

/// Every layer, functional form and loss. reference/table.py has a row of the same name for each, with its inputs.
std::vector<LayerRow> layer_table();

}  // namespace test
