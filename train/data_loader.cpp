#include <xgrad/autograd/random.hpp>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>
#include <xgrad/train/data_loader.hpp>

namespace xgrad::detail {
namespace {

void refuse_if_compiled() {
  xgrad::detail::replay::refuse_if_recording("a DataLoader", "moves on to the next batch",
                                             "pass the batch as an argument");
}

/// One 64-bit draw, as PyTorch's loader and sampler each make.
std::uint64_t draw_seed(const std::optional<Generator>& generator) {
  return randint(std::int64_t{1} << 62, {1}, {.generator = generator}).item<std::int64_t>();
}

Generator generator_at(const std::vector<std::uint8_t>& state) {
  Generator generator;
  generator.set_state(state);
  return generator;
}

/// The order of a pass: as the samples lie if there is no `source`.
Tensor order_from(const std::vector<std::uint8_t>& source, std::int64_t samples) {
  return source.empty() ? arange(samples) : randperm(samples, {.generator = generator_at(source)});
}

}  // namespace

BatchSampler::BatchSampler(std::int64_t samples, train::DataLoaderOptions options)
    : samples_(samples), options_(std::move(options)), stride_(options_.batch_size) {
  if (options_.batch_size < 1) fail("DataLoader: batch_size must be at least 1, and is {}", options_.batch_size);
  if (samples < 0) fail("DataLoader: the data set's size is {}", samples);
  if (!options_.place) return;
  const auto [rank, size] = *options_.place;
  if (rank < 0 || rank >= size) fail("DataLoader: rank {} is out of range [0, {})", rank, size);
  stride_ = std::min(options_.batch_size, INT64_MAX / size) * size;
  if (!options_.generator) options_.generator = Generator(0);
}

std::int64_t BatchSampler::size() const {
  return samples_ / stride_ + (!options_.drop_last && samples_ % stride_ > 0 ? 1 : 0);
}

std::int64_t BatchSampler::position() const { return consumed_ / stride_ + (consumed_ % stride_ > 0 ? 1 : 0); }

void BatchSampler::begin_pass() {
  refuse_if_compiled();
  if (std::exchange(restored_, false)) return;
  // Each draw that PyTorch makes is made here too, used or not, so that what is drawn later agrees as well.
  draw_seed(options_.generator);
  order_source_.clear();
  if (options_.shuffle && options_.generator) {
    order_source_ = options_.generator->get_state();
    for (int i = 0; i < 2; ++i) randperm(samples_, {.generator = options_.generator});
  } else if (options_.shuffle) {
    order_source_ = Generator(draw_seed({})).get_state();
  }
  order_ = order_from(order_source_, samples_);
  consumed_ = 0;
}

Tensor BatchSampler::advance() {
  refuse_if_compiled();
  if (!order_.defined()) return {};
  restored_ = false;
  const std::int64_t count = std::min(stride_, samples_ - consumed_);
  if (count == 0 || (options_.drop_last && count < stride_)) {
    ++epoch_;
    consumed_ = 0;
    order_ = Tensor();
    return {};
  }
  const std::int64_t first = std::exchange(consumed_, consumed_ + count);
  if (!options_.place) return order_.narrow(0, first, count);
  const auto [rank, size] = *options_.place;
  return order_.index_select(0, (arange((count + size - 1) / size) * size + (first + rank)) % samples_);
}

Tensor BatchSampler::advance_for_ever() {
  if (size() == 0) fail("DataLoader: {} samples make no batch of {}", samples_, stride_);
  if (Tensor indices = advance(); indices.defined()) return indices;
  begin_pass();
  return advance();
}

State BatchSampler::state_dict() const {
  State state = {{"samples", samples_}, {"shuffle", options_.shuffle}, {"epoch", epoch_}};
  if (order_.defined()) state["consumed"] = consumed_;
  if (order_.defined() && options_.shuffle) state["order_rng_state"] = snapshot(from_vector(order_source_));
  if (options_.generator) state["rng_state"] = snapshot(from_vector(options_.generator->get_state()));
  return state;
}

void BatchSampler::load_state_dict(const State& state) {
  in_context("DataLoader::load_state_dict", [&] {
    if (state["samples"].integer() != samples_) {
      fail("it was saved with {} samples, and there are {}", state["samples"].integer(), samples_);
    }
    if (state["shuffle"].boolean() != options_.shuffle) fail("it was saved with shuffle = {}", !options_.shuffle);
    if (state.contains("rng_state") != options_.generator.has_value()) {
      fail("it was saved {} a generator of its own", options_.generator ? "without" : "with");
    }
    BatchSampler loaded(samples_, options_);
    loaded.epoch_ = state["epoch"].integer();
    loaded.restored_ = state.contains("consumed");
    loaded.consumed_ = loaded.restored_ ? state["consumed"].integer() : 0;
    if (loaded.epoch_ < 0 || loaded.consumed_ < 0 || loaded.consumed_ > samples_) {
      fail("sample {} of epoch {} is no position among {} samples", loaded.consumed_, loaded.epoch_, samples_);
    }
    if (loaded.restored_) {
      if (options_.shuffle) loaded.order_source_ = state["order_rng_state"].tensor().to_vector<std::uint8_t>();
      loaded.order_ = order_from(loaded.order_source_, samples_);
    }
    if (options_.generator) options_.generator->set_state(state["rng_state"].tensor().to_vector<std::uint8_t>());
    *this = std::move(loaded);
  });
}

std::function<void()> remember_position(BatchSampler& sampler) {
  return [&sampler, state = sampler.state_dict(), restored = sampler.restored_] {
    sampler.load_state_dict(state);
    sampler.restored_ = restored;
  };
}

}  // namespace xgrad::detail
