#include <xgrad/nn/containers.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {

void fail_position(const nn::Module& container, std::int64_t index, std::size_t size) {
  fail("{}: index {} is out of range for {} modules", container.name(), index, size);
}

void fail_key(const nn::Module& container, const std::string& key, const std::vector<std::string>& keys) {
  std::string known;
  for (const std::string& name : keys) known += (known.empty() ? "'" : ", '") + name + "'";
  fail("{}: there is no module '{}'; it has {}", container.name(), key, known.empty() ? "none" : known);
}

}  // namespace xgrad::detail

namespace xgrad::nn {

Tensor Sequential::forward(const Tensor& x) {
  Tensor y = x;
  // By position, as a layer may append to the sequence.
  for (std::int64_t i = 0; i < size(); ++i) y = (*this)[i](y);
  return y;
}

}  // namespace xgrad::nn
