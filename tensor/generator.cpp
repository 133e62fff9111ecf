#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/twister.hpp>
#include <xgrad/tensor/kernels/random.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad {
namespace {

/// The bytes of `torch.get_rng_state()`.
struct SavedState {
  std::uint64_t seed;
  std::uint32_t left;
  std::uint32_t seeded;
  std::uint64_t next;
  std::array<std::uint64_t, 624> words;
  double unused_before;
  double spare_normal;
  double unused_after;
  std::uint32_t has_spare_normal;
  std::array<std::uint32_t, 3> unused_tail;
};
static_assert(sizeof(SavedState) == 5056);

}  // namespace

namespace detail {

constinit decltype(kernels::copy_generator) kernels::copy_generator{
    "copy_generator", [](const Generator& to, const Generator& from) {
      const std::lock_guard lock(Twister::of(from).mutex());
      Twister::of(to) = Twister::of(from);
    }};

Generator Twister::branch_off(const Generator& generator) {
  Generator branch = generator;
  branch.twister_ = std::make_shared<Twister>();
  kernels::copy_generator(branch, generator);
  return branch;
}

Generator branch_off(const Generator& generator) { return Twister::branch_off(generator); }

void Twister::restart(std::uint64_t seed) {
  replay::give_up_if_recording("makes or seeds a generator");
  seed_ = seed;
  words_[0] = static_cast<std::uint32_t>(seed);
  for (std::uint32_t i = 1; i < size; ++i) words_[i] = 1812433253U * (words_[i - 1] ^ (words_[i - 1] >> 30)) + i;
  left_ = 1;
  next_ = 0;
  spare_normal_.reset();
}

void Twister::twist() {
  constexpr std::uint32_t reach = 397;
  const auto renew = [this](std::uint32_t i, std::uint32_t following, std::uint32_t distant) {
    const std::uint32_t joined = (words_[i] & 0x80000000U) | (words_[following] & 0x7fffffffU);
    words_[i] = words_[distant] ^ (joined >> 1) ^ (-(joined & 1U) & 0x9908b0dfU);
  };
  // The compiler vectorises a loop whose length is a multiple of four.
  constexpr std::uint32_t whole = (size - reach) / 4 * 4;
  for (std::uint32_t i = 0; i < whole; ++i) renew(i, i + 1, i + reach);
  for (std::uint32_t i = whole; i < size - reach; ++i) renew(i, i + 1, i + reach);
  for (std::uint32_t i = size - reach; i < size - 1; ++i) renew(i, i + 1, i + reach - size);
  renew(size - 1, 0, reach - 1);
  left_ = size;
  next_ = 0;
}

void Twister::uniform(float* out, std::int64_t count) {
  constexpr std::uint32_t group = 16;
  while (count > 0) {
    if (count < group || left_ <= group) {
      *out++ = uniform<float>();
      --count;
      continue;
    }
    const std::uint32_t* words = words_.data() + next_;
    for (std::uint32_t i = 0; i < group; ++i) out[i] = fraction(temper(words[i]));
    next_ += group;
    left_ -= group;
    out += group;
    count -= group;
  }
}

void Twister::uniform(double* out, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = uniform<double>();
}

double Twister::normal() {
  if (spare_normal_) return std::exchange(spare_normal_, {}).value_or(0);
  const double angle = 2 * std::numbers::pi * uniform<double>();
  const double radius = std::sqrt(-2 * std::log1p(-uniform<double>()));
  spare_normal_ = radius * std::sin(angle);
  return radius * std::cos(angle);
}

}  // namespace detail

Generator::Generator(std::uint64_t seed) : twister_(std::make_shared<detail::Twister>()) { twister_->restart(seed); }

Generator Generator::manual_seed(std::uint64_t seed) const {
  const std::lock_guard lock(twister_->mutex());
  twister_->restart(seed);
  return *this;
}

std::uint64_t Generator::initial_seed() const {
  const std::lock_guard lock(twister_->mutex());
  return twister_->seed_;
}

std::vector<std::uint8_t> Generator::get_state() const {
  detail::replay::give_up_if_recording("reads the state of a generator");
  const std::lock_guard lock(twister_->mutex());
  SavedState saved{};
  saved.seed = twister_->seed_;
  saved.left = twister_->left_;
  saved.seeded = 1;
  saved.next = twister_->next_;
  std::copy(twister_->words_.begin(), twister_->words_.end(), saved.words.begin());
  saved.spare_normal = twister_->spare_normal_.value_or(0);
  saved.has_spare_normal = twister_->spare_normal_ ? 1 : 0;
  std::vector<std::uint8_t> bytes(sizeof(saved));
  std::memcpy(bytes.data(), &saved, sizeof(saved));
  return bytes;
}

void Generator::set_state(const std::vector<std::uint8_t>& state) const {
  detail::replay::give_up_if_recording("sets the state of a generator");
  SavedState saved{};
  if (state.size() != sizeof(saved)) {
    detail::fail("set_state: a generator's state has {} bytes, not {}", sizeof(saved), state.size());
  }
  std::memcpy(&saved, state.data(), sizeof(saved));
  constexpr std::uint32_t size = detail::Twister::size;
  if (saved.seeded == 0 || saved.left == 0 || saved.next > size || saved.next + saved.left > size + 1) {
    detail::fail("set_state: these bytes are not a generator's state: its position is out of range");
  }
  const std::lock_guard lock(twister_->mutex());
  twister_->seed_ = saved.seed;
  twister_->left_ = saved.left;
  twister_->next_ = static_cast<std::uint32_t>(saved.next);
  for (std::uint32_t i = 0; i < size; ++i) twister_->words_[i] = static_cast<std::uint32_t>(saved.words[i]);
  twister_->spare_normal_ = saved.has_spare_normal != 0 ? std::optional(saved.spare_normal) : std::nullopt;
}

const Generator& default_generator() {
  if (const auto* own = detail::mode_value(detail::Mode::generator)) return *static_cast<Generator*>(own->object.get());
  static const auto& process_generator = *new Generator;  // never destroyed: other threads may outlive main
  return process_generator;
}

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

GeneratorGuard::GeneratorGuard(Generator generator)
    : ModeGuard(detail::Mode::generator, 0, std::make_shared<Generator>(std::move(generator))) {}

}  // namespace xgrad
