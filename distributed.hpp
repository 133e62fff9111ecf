#pragma once

// Data-parallel training over MPI. Link `xgrad::distributed`.

#include <xgrad/distributed/data_parallel.hpp>
#include <xgrad/distributed/sharded.hpp>
#include <xgrad/distributed/world.hpp>
