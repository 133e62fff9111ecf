#pragma once

#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
