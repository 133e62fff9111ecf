#pragma once

#include <array>
#include <bit>
#include <optional>
#include <xgrad/autograd/tensor.hpp>

// What an optimizer keeps for each parameter.

namespace xgrad::optim {

/// One tensor that an optimizer keeps for each parameter. It is float32, or float64 for a float64 parameter, and has
/// the parameter's shape unless it says otherwise.
struct Buffer {
  /// Its key in the state dict. A buffer without a name is not kept.
  const char* name = nullptr;
  double initial = 0;
  /// For a buffer that only some options need: whether these do.
  std::optional<bool> needed{};
  /// A dimension, counted from the end, in which it has size 1.
  int reduced_dim = 0;
  /// Any other shape, as in `.shape = Shape{n, n}`.
  std::optional<Shape> shape{};
  /// Tells apart buffers of one name, such as one for each dimension. The key is then `<name>.<index>`.
  std::optional<std::int64_t> index{};
};

/// What an optimizer keeps for each parameter: any number of buffers, as in `{{"exp_avg"}, {"exp_avg_sq"}}`.
struct StateLayout {
  StateLayout();
  StateLayout(std::initializer_list<Buffer> list);
  /// Puts a buffer after the last one that has a name, and returns its position.
  std::size_t add(const Buffer& buffer);

  /// There are at least four, so that the first ones can be set by position. Use it as a `std::vector`.
  xgrad::detail::PoolVector<Buffer> buffers;
  /// The keys of up to two numbers that are kept beside them.
  std::array<const char*, 2> scalars{};
  /// Whether `step` is kept. If not, a rule only learns whether this is its buffers' first step.
  bool counts_steps = true;
  /// False if the first step only prepares the buffers, and the `step` of the state dict leaves it out.
  bool counts_first_step = true;
  /// The buffers make sense only together: when a change of options adds, drops or reshapes one, all start afresh.
  bool restarts_as_one = false;
};

namespace detail {

using namespace xgrad::detail;

/// One parameter's buffers, in the order of its layout. Its first four can also be used as a `std::array`.
struct BufferList : PoolVector<Tensor> {
  template <std::size_t index>
  const Tensor& get() const {
    return (*this)[index];
  }
  operator std::array<Tensor, 4>() const { return {get<0>(), get<1>(), get<2>(), get<3>()}; }

  /// The elements of each, for kernels; null for a buffer that is not needed now.
  PoolVector<void*> addresses;
};

/// All that an elementwise rule's state depends on. While it stays the same, a step need not look at the layout.
struct LayoutKey {
  /// One bit for each buffer that is needed.
  std::uint32_t buffers = 0;
  std::uint16_t counts_steps = 0;  // so wide that the key is one word without padding
  bool master_weights = false;
  DType dtype = boolean;
  bool operator==(const LayoutKey& other) const {
    return std::bit_cast<std::uint64_t>(*this) == std::bit_cast<std::uint64_t>(other);
  }
};

/// What an optimizer remembers of one parameter.
struct ParamState {
  std::int64_t step = 0;
  LayoutKey fitted_for;
  /// The optimizer leaves this parameter alone: a filter says so, or another process updates it.
  bool excluded = false;
  std::array<double, 2> scalars{};
  /// The steps that have rounded it stochastically. Their draws are a function of this count.
  std::int64_t rounding_step = 0;
  /// The float32 copy of a 16-bit parameter.
  Tensor master;
  BufferList buffers;
};

}  // namespace detail
}  // namespace xgrad::optim

template <>
struct std::tuple_size<xgrad::optim::detail::BufferList> : std::integral_constant<std::size_t, 4> {};
template <std::size_t index>
struct std::tuple_element<index, xgrad::optim::detail::BufferList> : std::type_identity<const xgrad::Tensor> {};
