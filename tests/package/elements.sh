#!/usr/bin/env bash
# Checks, in the source tree in $1, that ops stay above kernels: no file in autograd/ or nn/ takes a pointer to
# elements, loops over them, or starts threads. That work belongs to a kernel in tensor/kernels/.
set -euo pipefail
cd "$1"

pattern='\bas<|(\.|->)data\b([^(]|$)|data_ptr|\bto_vector|parallel_for|visit_(dtype|real|lanes)|mem(cpy|set)'
pattern+='|for \(.*numel|kernels/(cpu|simd)/|internal/(convert|twister)'

# Each exception is a file, and what it may use.
exceptions=(
  'autograd/tensor.hpp:.*(data_ptr|to_vector)'                      # the declarations
  'autograd/engine/tensor.cpp:.*(data_ptr|to_vector|return x\.data)' # item, to_vector and data_ptr themselves
  'autograd/ops/factories.cpp:.*elements\.data'                     # lends memory to xtensor
  'autograd/ops/rearrange.cpp:.*to_vector'                          # repeat_interleave's counts give its shape
  'nn/functional/packed.cpp:.*to_vector'                            # the lengths give a packed sequence's shape
  'autograd/tools/print.cpp:.*(to_vector|numel)'                      # prints
  'autograd/tools/gradcheck.cpp:.*(data_ptr|to_vector|numel)'       # nudges one element at a time
  'autograd/tools/derivatives.cpp:.*i < like\.numel'               # one pass for each row or column of a Jacobian
)

found=$(grep -rnE "$pattern" autograd nn | grep -vE '^[^:]+:[0-9]+:\s*//')
for exception in "${exceptions[@]}"; do
  grep -qE "^$exception" <<<"$found" || { echo "this exception is no longer needed: $exception" && exit 1; }
  found=$(grep -vE "^$exception" <<<"$found" || true)
done
echo "${found:-No op touches elements.}"
[[ -z $found ]]
