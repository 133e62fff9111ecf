#pragma once

#include <array>
#include <bit>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>
#include <xgrad/autograd/state.hpp>
#include <xgrad/optim/state.hpp>

// An optimizer's options are a plain struct. A table of fields makes them reachable by name as well.

namespace xgrad::optim {

/// The value of an option that is given or read by name: `0.1`, `true`, `{0.9, 0.99}`, `"strong_wolfe"` or
/// `std::nullopt`.
class OptionValue {
 public:
  OptionValue(std::nullopt_t /*unset*/) {}
  template <class T>
  requires std::is_arithmetic_v<T> OptionValue(T number)
      : kind_(std::same_as<T, bool> ? Kind::flag : Kind::number), numbers_{static_cast<double>(number)} {}
  OptionValue(std::initializer_list<std::optional<double>> numbers);
  OptionValue(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
  OptionValue(const char* text) : OptionValue(std::string(text)) {}

  /// False for an option that is unset.
  bool has_value() const { return kind_ != Kind::none; }
  /// A number, or a flag as 0 or 1.
  operator double() const;
  /// One number of a tuple.
  double operator[](std::size_t index) const;
  /// The name that a choice holds.
  const std::string& string() const;

  /// The value as Python prints it.
  friend std::string to_string(const OptionValue& value);
  friend std::ostream& operator<<(std::ostream& out, const OptionValue& value);

 private:
  friend class Field;
  enum class Kind : std::uint8_t { none, flag, number, tuple, text };

  Kind kind_ = Kind::none;
  std::size_t size_ = 1;
  std::array<std::optional<double>, 3> numbers_{};
  std::string text_;
};

/// One option by name: `{"lr", 0.1}`.
struct Setting {
  std::string name;
  OptionValue value;
};
using Settings = std::vector<Setting>;

/// The numbers that an option may take. NaN and the infinities are in no range.
struct Range {
  // The infinities are given by their bits, as Clang rejects their name under -ffast-math.
  double low = std::bit_cast<double>(std::uint64_t{0xfff} << 52U);
  double high = std::bit_cast<double>(std::uint64_t{0x7ff} << 52U);
  bool excludes_low = false;
  bool excludes_high = false;
};
inline constexpr Range non_negative{.low = 0};
inline constexpr Range positive{.low = 0, .excludes_low = true};
inline constexpr Range zero_to_one{.low = 0, .high = 1};
/// [0, 1): the range of a moving average's decay.
inline constexpr Range below_one{.low = 0, .high = 1, .excludes_high = true};

/// Names one member of an options struct, and gives its range: `{"lr", options.lr, non_negative}`.
class Field {
 public:
  /// The member is a `double`, a `std::int64_t`, a `bool`, or a `std::optional` of either number.
  template <class T>
  Field(const char* name, T& member, Range range = {}) : name_(name), member_(&member), range_(range) {}
  /// A tuple of up to three, each in the range.
  template <class T, std::size_t size>
  requires(size <= 3) Field(const char* name, std::array<T, size>& member, Range range = {})
      : name_(name), member_(member.data()), size_(size), range_(range) {}
  /// One of a few names, or the empty string for none.
  Field(const char* name, std::string& member, std::vector<std::string_view> choices)
      : name_(name), member_(&member), choices_(std::move(choices)) {}

  const char* name() const { return name_; }

 private:
  friend class OptionSet;
  OptionValue read() const;
  void write(const char* owner, const OptionValue& value) const;
  State saved() const;
  OptionValue parsed(const char* owner, const State& saved) const;

  const char* name_;
  std::variant<double*, std::int64_t*, bool*, std::optional<double>*, std::optional<std::int64_t>*, std::string*>
      member_;
  std::size_t size_ = 1;
  Range range_;
  std::vector<std::string_view> choices_;
};
using Fields = std::vector<Field>;

/// A rule between several options that their values break, and the options that the error should show. With none
/// named it shows all. Without a rule there is no conflict.
struct Conflict {
  Conflict(const char* broken = nullptr, std::array<const char*, 4> names = {}) : rule(broken), options(names) {}
  const char* rule;
  std::array<const char*, 4> options;
};

class OptionSet;

namespace detail {

/// The options that the library applies for every optimizer, for a struct that lacks them.
struct CommonOptions {
  bool maximize = false;
  bool master_weights = false;
  bool skip_nonfinite = false;
  std::optional<double> max_grad_norm;
  bool stochastic_rounding = false;
};

/// An options struct of any type.
struct AnyOptions {
  AnyOptions() = default;
  AnyOptions(const AnyOptions&) = delete;
  AnyOptions& operator=(const AnyOptions&) = delete;
  virtual ~AnyOptions() = default;
  virtual std::unique_ptr<AnyOptions> clone() const = 0;
  virtual void assign(const AnyOptions& other) = 0;
  virtual Conflict conflict() const = 0;
  virtual const std::type_info& struct_type() const = 0;

  const char* owner = "";
  double* lr = nullptr;
  CommonOptions spare;
  bool* maximize = &spare.maximize;
  bool* master_weights = &spare.master_weights;
  bool* skip_nonfinite = &spare.skip_nonfinite;
  std::optional<double>* max_grad_norm = &spare.max_grad_norm;
  bool* stochastic_rounding = &spare.stochastic_rounding;
  /// Null for an optimizer without the option.
  bool* caution = nullptr;
  Fields fields;
  /// What an elementwise optimizer has worked out from these values. Any change of them clears it.
  mutable std::optional<LayoutKey> layout_key;
};

template <class Options>
struct TypedOptions : AnyOptions {
  explicit TypedOptions(Options initial) : values(std::move(initial)) {}
  const std::type_info& struct_type() const override { return typeid(Options); }
  Options values;
};

/// Under libc++, `==` tells a type in a shared xgrad from the same type in a program with hidden visibility.
bool is_same_type(const std::type_info& a, const std::type_info& b);

template <class Description>
struct DescribedOptions final : TypedOptions<typename Description::Options> {
  explicit DescribedOptions(const typename Description::Options& initial)
      : TypedOptions<typename Description::Options>(initial) {
    this->owner = Description::name;
    this->lr = &this->values.lr;
    this->fields = Description::fields(this->values);
    if constexpr (requires { initial.maximize; }) this->maximize = &this->values.maximize;
    if constexpr (requires { initial.master_weights; }) this->master_weights = &this->values.master_weights;
    if constexpr (requires { initial.skip_nonfinite; }) this->skip_nonfinite = &this->values.skip_nonfinite;
    if constexpr (requires { initial.max_grad_norm; }) this->max_grad_norm = &this->values.max_grad_norm;
    if constexpr (requires { initial.stochastic_rounding; })
      this->stochastic_rounding = &this->values.stochastic_rounding;
    if constexpr (requires { initial.caution; }) this->caution = &this->values.caution;
  }
  std::unique_ptr<AnyOptions> clone() const override { return std::make_unique<DescribedOptions>(this->values); }
  void assign(const AnyOptions& other) override {
    this->values = static_cast<const TypedOptions<typename Description::Options>&>(other).values;
  }
  Conflict conflict() const override {
    if constexpr (requires { Description::conflict(this->values); }) return Description::conflict(this->values);
    return {};
  }
};

inline const AnyOptions& options_of(const OptionSet& set);

}  // namespace detail

/// An optimizer's defaults, or the options of one of its groups. `beta1`, `beta2` and `beta3` name the parts of
/// `betas`. Every set also has these five:
///
/// - `maximize`: climbs the gradient.
/// - `master_weights`: keeps a float32 copy of each 16-bit parameter, so that small updates add up.
/// - `skip_nonfinite`: skips the whole step if a gradient holds a NaN or an infinity.
/// - `max_grad_norm`: steps as if after `clip_grad_norm_`, but in the same pass, and leaves the gradients alone.
/// - `stochastic_rounding`: rounds a 16-bit parameter without master weights up or down at random, so that small
/// updates
///   add up on average.
///
/// The momentum methods have `caution`, which drops the elements of a step that oppose the gradient.
class OptionSet {
 public:
  /// The options of an optimizer whose `Description` has a `name`, an `Options` struct with an `lr`, and
  /// `static Fields fields(Options&)`. It may have `static Conflict conflict(const Options&)`.
  template <class Description>
  static OptionSet of(const typename Description::Options& values) {
    return OptionSet(std::make_unique<detail::DescribedOptions<Description>>(values));
  }
  OptionSet(const OptionSet& other);
  OptionSet& operator=(const OptionSet&) = delete;
  ~OptionSet() = default;

  double lr() const { return *options_->lr; }
  void set_lr(double lr) { set("lr", lr); }
  bool has(std::string_view name) const;
  OptionValue get(std::string_view name) const;
  void set(std::string_view name, const OptionValue& value);
  /// Changes several options, or on an error none.
  void set(const Settings& settings);
  /// Every option, in the order of the struct.
  Settings settings() const;
  /// The optimizer's own struct.
  template <class Options>
  const Options& as() const {
    if (!detail::is_same_type(options_->struct_type(), typeid(Options))) fail_other_type();
    return static_cast<const detail::TypedOptions<Options>&>(*options_).values;
  }

 private:
  friend const detail::AnyOptions& detail::options_of(const OptionSet& set);
  friend class Optimizer;
  explicit OptionSet(std::unique_ptr<detail::AnyOptions> options);
  void add_common_fields();
  const Field* find(std::string_view name) const;
  void write(std::string_view name, const OptionValue& value);
  void check_conflict() const;
  void assign(const OptionSet& other);
  State saved() const;
  /// Returns the entries that are no options.
  State load(const State& group);
  [[noreturn]] void fail_unknown(std::string_view name) const;
  [[noreturn]] void fail_other_type() const;

  std::unique_ptr<detail::AnyOptions> options_;
};

inline const detail::AnyOptions& detail::options_of(const OptionSet& set) { return *set.options_; }

}  // namespace xgrad::optim
