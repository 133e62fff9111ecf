#pragma once

// The path that release 0.1 had for this header.
#include <xgrad/tensor/pack.hpp>
