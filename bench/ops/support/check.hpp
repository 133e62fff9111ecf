#pragma once

// Stands in for the tests' header of this name, so that their tables compile without Catch2.

#include <functional>
#include <string>
#include <xgrad/autograd/autograd.hpp>

namespace xg = xgrad;
