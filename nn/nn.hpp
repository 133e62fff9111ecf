#pragma once

// Modules, their functional forms, losses and initialisers.

#include <xgrad/nn/containers.hpp>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/layers/activation.hpp>
#include <xgrad/nn/layers/cells.hpp>
#include <xgrad/nn/layers/conv.hpp>
#include <xgrad/nn/layers/dropout.hpp>
#include <xgrad/nn/layers/embedding.hpp>
#include <xgrad/nn/layers/embedding_bag.hpp>
#include <xgrad/nn/layers/linear.hpp>
#include <xgrad/nn/layers/loss.hpp>
#include <xgrad/nn/layers/norm.hpp>
#include <xgrad/nn/layers/pool.hpp>
#include <xgrad/nn/layers/recurrent.hpp>
#include <xgrad/nn/layers/reshape.hpp>
#include <xgrad/nn/layers/transformer.hpp>
#include <xgrad/nn/layers/transformer_stacks.hpp>
#include <xgrad/nn/layers/upsample.hpp>
#include <xgrad/nn/lora.hpp>
#include <xgrad/nn/module.hpp>
#include <xgrad/nn/parameters.hpp>

namespace xgrad::nn {

// PyTorch keeps it in `torch.nn.functional`.
using xgrad::pad;

}  // namespace xgrad::nn
