#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::io {

/// Reads an IDX file, the format of MNIST and its kin, gzipped or not. Signed 8- and 16-bit elements become int32.
Tensor read_idx(const std::string& path);
Tensor read_idx(std::istream& in);

}  // namespace xgrad::io
