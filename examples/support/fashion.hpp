#pragma once

#include <xgrad/train/dataset.hpp>

namespace example {

/// Where Debian's `dataset-fashion-mnist` puts its files.
inline constexpr const char* fashion_folder = "/usr/share/datasets/fashion-mnist";

/// Reads the "train" or "t10k" part of Fashion-MNIST, gzipped or not: standardised float32 images of shape
/// [n, 1, 28, 28], and int64 labels.
xgrad::train::TensorDataset<2> read_fashion(const std::string& folder, const std::string& part);

}  // namespace example
