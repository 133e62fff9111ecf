#pragma once

#include <xgrad/io/idx.hpp>
#include <xgrad/io/serialization.hpp>
#include <xgrad/io/table.hpp>
