#pragma once

#include <xgrad/train/checkpoint.hpp>
#include <xgrad/train/data_loader.hpp>
#include <xgrad/train/logs.hpp>
#include <xgrad/train/lora.hpp>
#include <xgrad/train/place.hpp>
#include <xgrad/train/plot.hpp>
#include <xgrad/train/progress.hpp>
#include <xgrad/train/recipe.hpp>
#include <xgrad/train/update_bn.hpp>
