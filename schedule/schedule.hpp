#pragma once

// Schedules as values, and what applies them to an optimizer.

#include <xgrad/schedule/decays.hpp>
#include <xgrad/schedule/peaks.hpp>
#include <xgrad/schedule/plateau.hpp>
#include <xgrad/schedule/scheduler.hpp>
