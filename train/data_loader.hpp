#pragma once

#include <xgrad/autograd/state.hpp>
#include <xgrad/train/dataset.hpp>
#include <xgrad/train/place.hpp>

namespace xgrad::train {

/// The keyword arguments of `DataLoader`.
struct DataLoaderOptions {
  std::int64_t batch_size = 1;
  /// Gives each pass a new random order.
  bool shuffle = false;
  /// Leaves out a last batch that is short.
  bool drop_last = false;
  /// Unset, the order comes from the default generator.
  std::optional<Generator> generator{};
  /// Takes this rank's part of each batch of `batch_size * place.size` samples. The last is filled up from the start,
  /// so that all ranks take equal steps. Their orders must agree, so an unset `generator` is then one seeded with 0.
  std::optional<Place> place{};
};

}  // namespace xgrad::train

namespace xgrad::detail {

/// The part of a loader that does not depend on its data: the order of the samples, and the position in it.
class BatchSampler {
 public:
  /// The number of batches in a pass.
  std::int64_t size() const;
  /// The number of passes that have run to their end.
  std::int64_t epoch() const { return epoch_; }
  /// The number of batches handed out so far in this pass.
  std::int64_t position() const;

  /// The epoch, and the order and position in it.
  State state_dict() const;
  /// Returns to a saved position, from which the next loop goes on.
  void load_state_dict(const State& state);

 protected:
  BatchSampler(std::int64_t samples, train::DataLoaderOptions options);

  /// Starts a pass, unless one has just been restored.
  void begin_pass();
  /// The positions of the next batch, or an undefined tensor when that ends the pass.
  Tensor advance();
  /// The same, going on into the next pass.
  Tensor advance_for_ever();

 private:
  /// Returns what undoes a load. Loading the old state would not: the next loop would go on with a pass that was left.
  friend std::function<void()> remember_position(BatchSampler& sampler);

  std::int64_t samples_;
  train::DataLoaderOptions options_;
  std::int64_t stride_;  // the samples that all ranks take in a step
  std::int64_t epoch_ = 0;
  std::int64_t consumed_ = 0;               // in samples, so that it keeps its meaning when batches are cut otherwise
  Tensor order_;                            // undefined between passes
  std::vector<std::uint8_t> order_source_;  // the generator state that `order_` was drawn from
  bool restored_ = false;
};

}  // namespace xgrad::detail

namespace xgrad::train {

/// Cuts a data set into batches, in the order that PyTorch's loader gives from the same seed.
///
///     train::DataLoader loader(train::TensorDataset(images, labels), {.batch_size = 128, .shuffle = true});
///     while (loader.epoch() < 10) {
///       for (const auto& [x, y] : loader) { ... }
///     }
template <Dataset D>
class DataLoader : public detail::BatchSampler {
 public:
  using Batch = decltype(detail::fetch(std::declval<D&>(), std::declval<const Tensor&>()));

  /// Walks one pass in a range-based `for`.
  class Iterator {
   public:
    Batch operator*() const { return detail::fetch(loader_->dataset_, indices_); }
    Iterator& operator++() {
      indices_ = loader_->advance();
      return *this;
    }
    bool operator==(const Iterator& other) const { return indices_.is_same(other.indices_); }

   private:
    friend DataLoader;
    DataLoader* loader_ = nullptr;
    Tensor indices_;
  };

  explicit DataLoader(D dataset, const DataLoaderOptions& options = {})
      : BatchSampler(static_cast<std::int64_t>(dataset.size()), options), dataset_(std::move(dataset)) {}

  /// Starts a new pass, or goes on with the one that `load_state_dict` restored.
  Iterator begin() {
    begin_pass();
    Iterator first;
    first.loader_ = this;
    return ++first;
  }
  Iterator end() { return {}; }
  /// The next batch, from pass after pass: for loops that count steps.
  Batch next() { return detail::fetch(dataset_, advance_for_ever()); }
  const D& dataset() const { return dataset_; }

 private:
  D dataset_;
};

}  // namespace xgrad::train
