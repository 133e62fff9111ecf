#include "fashion.hpp"

#include <filesystem>
#include <xgrad/io/idx.hpp>

namespace example {
namespace {

xgrad::Tensor read(const std::string& stem) {
  for (const std::string& path : {stem, stem + ".gz"}) {
    if (std::filesystem::exists(path)) return xgrad::io::read_idx(path);
  }
  throw xgrad::Error("cannot find " + stem +
                     "[.gz]: install the package dataset-fashion-mnist, or name the data's folder with --data");
}

}  // namespace

xgrad::train::TensorDataset<2> read_fashion(const std::string& folder, const std::string& part) {
  constexpr double mean = 72.94;  // of the training pixels
  constexpr double deviation = 90.02;
  const xgrad::Tensor images = read(folder + "/" + part + "-images-idx3-ubyte").to(xgrad::float32);
  const xgrad::Tensor labels = read(folder + "/" + part + "-labels-idx1-ubyte").to(xgrad::int64);
  return xgrad::train::TensorDataset(images.sub_(mean).div_(deviation).unsqueeze(1), labels);
}

}  // namespace example
