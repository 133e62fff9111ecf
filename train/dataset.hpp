#pragma once

#include <array>
#include <tuple>
#include <xgrad/autograd/factories.hpp>

namespace xgrad::train {

/// A data set has a `size()`, and one of two ways to give its samples:
///
/// - `operator[](std::int64_t)` returns one sample: a tensor, or an array, pair or tuple of them, which are stacked;
/// - `batch(const Tensor& indices)` returns a whole batch, of any type, for an int64 vector of positions.
template <class D>
concept Dataset = requires(D& data) {
  { data.size() } -> std::integral;
}
&&(
    requires(D& data, std::int64_t index) { data[index]; } ||
    requires(D & data, const Tensor& indices) { data.batch(indices); });

}  // namespace xgrad::train

namespace xgrad::detail {

std::int64_t common_length(const std::vector<Tensor>& tensors);
std::vector<Tensor> split_indices(std::int64_t size, const std::vector<double>& lengths,
                                  const GeneratorOptions& options);

/// The batch of the samples at `indices`.
template <train::Dataset D>
auto fetch(D& data, const Tensor& indices) {
  if constexpr (requires { data.batch(indices); }) {
    return data.batch(indices);
  } else {
    using Sample = std::remove_cvref_t<decltype(data[std::int64_t{0}])>;
    std::vector<Sample> samples;
    for (const std::int64_t index : indices.to_vector<std::int64_t>()) samples.push_back(data[index]);
    if constexpr (std::same_as<Sample, Tensor>) {
      return stack(samples);
    } else {
      std::array<std::vector<Tensor>, std::tuple_size_v<Sample>> fields;
      for (const Sample& sample : samples) {
        auto field = fields.begin();
        std::apply([&](const auto&... parts) { ((field++)->push_back(parts), ...); }, sample);
      }
      return std::apply([](const auto&... field) { return std::array{stack(field)...}; }, fields);
    }
  }
}

}  // namespace xgrad::detail

namespace xgrad::train {

/// Tensors of one length, whose samples are their slices along the first dimension: `TensorDataset(images, labels)`.
template <std::size_t N>
class TensorDataset {
 public:
  template <std::derived_from<Tensor>... Ts>
  explicit TensorDataset(const Ts&... fields) : tensors_{fields...}, size_(detail::common_length({fields...})) {}

  std::int64_t size() const { return size_; }
  const std::array<Tensor, N>& tensors() const { return tensors_; }
  std::array<Tensor, N> batch(const Tensor& indices) const {
    std::array<Tensor, N> rows;
    for (std::size_t i = 0; i < N; ++i) rows[i] = index_select(tensors_[i], 0, indices);
    return rows;
  }

 private:
  std::array<Tensor, N> tensors_;
  std::int64_t size_;
};

template <class... Ts>
TensorDataset(const Ts&...) -> TensorDataset<sizeof...(Ts)>;

/// The samples of another data set at the positions in an int64 vector.
template <Dataset D>
class Subset {
 public:
  Subset(std::shared_ptr<D> dataset, Tensor indices) : dataset_(std::move(dataset)), indices_(std::move(indices)) {}
  Subset(D dataset, Tensor indices) : Subset(std::make_shared<D>(std::move(dataset)), std::move(indices)) {}

  std::int64_t size() const { return indices_.numel(); }
  const Tensor& indices() const { return indices_; }
  auto batch(const Tensor& indices) const { return detail::fetch(*dataset_, index_select(indices_, 0, indices)); }

 private:
  std::shared_ptr<D> dataset_;
  Tensor indices_;
};

/// Deals the samples into disjoint parts. `lengths` are counts that sum to the size, or fractions that sum to 1:
/// `auto [fit, held_out] = random_split(data, {0.8, 0.2});`
template <Dataset D, std::size_t N>
std::array<Subset<D>, N> random_split(D dataset, const double (&lengths)[N],  // NOLINT(modernize-avoid-c-arrays)
                                      const GeneratorOptions& options = {}) {
  const auto shared = std::make_shared<D>(std::move(dataset));
  const std::vector<Tensor> parts = detail::split_indices(shared->size(), {lengths, lengths + N}, options);
  return [&]<std::size_t... I>(std::index_sequence<I...>) { return std::array{Subset<D>(shared, parts[I])...}; }
  (std::make_index_sequence<N>());
}

}  // namespace xgrad::train
