#pragma once

// All of xgrad but the opt-in <xgrad/xtensor.hpp>.

#include <xgrad/autograd/autograd.hpp>
