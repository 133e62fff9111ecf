#pragma once

// Tensors, their ops and their gradients.

#include <xgrad/autograd/checkpoint.hpp>
#include <xgrad/autograd/derivatives.hpp>
#include <xgrad/autograd/distributions.hpp>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/gradcheck.hpp>
#include <xgrad/autograd/linalg.hpp>
#include <xgrad/autograd/random.hpp>
#include <xgrad/autograd/record.hpp>
#include <xgrad/autograd/state.hpp>
#include <xgrad/autograd/statistics.hpp>
#include <xgrad/autograd/tensor.hpp>
#include <xgrad/tensor/profiler.hpp>
#include <xgrad/tensor/simd.hpp>
#include <xgrad/tensor/threads.hpp>
