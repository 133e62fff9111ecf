#include <algorithm>
#include <cctype>
#include <cmath>
#include <ostream>
#include <xgrad/optim/internal/checks.hpp>

namespace xgrad::optim {
namespace detail {

bool same_name(std::string_view a, std::string_view b) {
  const auto plain = [](std::string_view name) {
    std::string letters;
    for (const char c : name) {
      if (c != '-' && c != '_' && c != ' ') letters += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
    return letters;
  };
  return plain(a) == plain(b);
}

void check_range(std::string_view owner, std::string_view name, double value, const Range& range) {
  const bool open_low = range.excludes_low || std::isinf(range.low);
  const bool open_high = range.excludes_high || std::isinf(range.high);
  // A NaN is never compared, as the host may trap on that.
  if (!std::isnan(value) && (open_low ? value > range.low : value >= range.low) &&
      (open_high ? value < range.high : value <= range.high)) {
    return;
  }
  fail("{}: {} must be in {}{}, {}{}, but is {}", owner, name, open_low ? '(' : '[', range.low, range.high,
       open_high ? ')' : ']', value);
}

}  // namespace detail

namespace {

using detail::fail;

/// 0 for "beta1", and so on; otherwise nothing.
std::optional<std::size_t> beta_index(std::string_view name) {
  if (name.size() == 5 && name.starts_with("beta") && name[4] >= '1' && name[4] <= '3') return name[4] - '1';
  return std::nullopt;
}

template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<std::optional<T>> = true;

}  // namespace

OptionValue::OptionValue(std::initializer_list<std::optional<double>> numbers)
    : kind_(Kind::tuple), size_(numbers.size()) {
  if (size_ > numbers_.size()) fail("option: a tuple has at most {} numbers, but has {}", numbers_.size(), size_);
  std::ranges::copy(numbers, numbers_.begin());
}

OptionValue::operator double() const {
  if (kind_ != Kind::number && kind_ != Kind::flag) fail("option: {} is not a number", *this);
  return numbers_[0].value_or(0);
}

double OptionValue::operator[](std::size_t index) const {
  const std::optional<double> number = kind_ == Kind::tuple && index < size_ ? numbers_[index] : std::nullopt;
  if (!number) fail("option: {} has no number at index {}", *this, index);
  return *number;
}

const std::string& OptionValue::string() const {
  if (kind_ != Kind::text) fail("option: {} is not a name", *this);
  return text_;
}

std::string to_string(const OptionValue& value) {
  using Kind = OptionValue::Kind;
  if (value.kind_ == Kind::text) return value.text_;
  if (value.kind_ == Kind::flag) return value.numbers_[0] != 0.0 ? "True" : "False";
  std::vector<std::string> parts(value.size_, "None");
  for (std::size_t i = 0; i < value.size_; ++i) {
    if (const auto number = value.numbers_[i]) parts[i] = detail::message("{}", *number);
  }
  return value.kind_ == Kind::tuple ? "(" + detail::listed(parts) + ")" : parts[0];
}

std::ostream& operator<<(std::ostream& out, const OptionValue& value) { return out << to_string(value); }

OptionValue Field::read() const {
  return std::visit(
      [&]<class T>(T* member) -> OptionValue {
        if constexpr (std::same_as<T, std::string>) {
          return member->empty() ? OptionValue(std::nullopt) : OptionValue(*member);
        } else {
          OptionValue value = std::nullopt;
          value.size_ = size_;
          for (std::size_t i = 0; i < size_; ++i) value.numbers_[i] = member[i];
          if (value.numbers_[0])
            value.kind_ = std::same_as<T, bool> ? OptionValue::Kind::flag : OptionValue::Kind::number;
          if (size_ > 1) value.kind_ = OptionValue::Kind::tuple;
          return value;
        }
      },
      member_);
}

void Field::write(const char* owner, const OptionValue& value) const {
  std::visit(
      [&]<class T>(T* member) {
        const auto refuse = [&](const std::string& wanted) {
          fail("{}: {} must be {}, but is {}", owner, name_, wanted, value);
        };
        if constexpr (std::same_as<T, std::string>) {
          if (value.has_value() && std::ranges::find(choices_, value.text_) == choices_.end()) {
            refuse("None or one of " + detail::listed(choices_));
          }
          *member = value.text_;
        } else {
          if (value.kind_ == OptionValue::Kind::text || value.size_ != size_) {
            refuse(size_ > 1               ? detail::message("{} numbers", size_)
                   : std::same_as<T, bool> ? "true or false"
                                           : "a number");
          }
          constexpr bool whole = std::same_as<T, std::int64_t> || std::same_as<T, std::optional<std::int64_t>>;
          for (std::size_t i = 0; i < size_; ++i) {
            if (!is_optional<T> && !value.numbers_[i]) refuse("set");
            if (const auto number = value.numbers_[i]) {
              if (std::same_as<T, bool> && *number != 0 && *number != 1) refuse("true or false");
              if (whole && (*number != std::floor(*number) || std::abs(*number) > 0x1p53)) refuse("a whole number");
              detail::check_range(owner, name_, *number, range_);
            }
          }
          for (std::size_t i = 0; i < size_; ++i) {
            member[i] = value.numbers_[i] ? static_cast<T>(value.numbers_[i].value_or(0)) : T{};
          }
        }
      },
      member_);
}

State Field::saved() const {
  const OptionValue value = read();
  if (value.kind_ == OptionValue::Kind::text) return value.text_;
  if (value.kind_ == OptionValue::Kind::flag) return value.numbers_[0] != 0.0;
  const bool whole =
      std::holds_alternative<std::int64_t*>(member_) || std::holds_alternative<std::optional<std::int64_t>*>(member_);
  std::vector<State> parts(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    if (const auto number = value.numbers_[i]) parts[i] = whole ? State(static_cast<std::int64_t>(*number)) : *number;
  }
  return size_ > 1 ? State::tuple(std::move(parts)) : parts[0];
}

OptionValue Field::parsed(const char* owner, const State& saved) const {
  if (saved.is_none()) return std::nullopt;
  if (saved.kind() == State::Kind::boolean) return saved.boolean();
  if (saved.kind() == State::Kind::string) return saved.string();
  if (!saved.is_sequence()) return detail::loaded_real(saved, name_);
  if (saved.size() != size_) fail("{}: {} must be {} numbers, but is {}", owner, name_, size_, saved.size());
  OptionValue value = std::nullopt;
  value.kind_ = OptionValue::Kind::tuple;
  value.size_ = size_;
  for (std::size_t i = 0; i < size_; ++i) {
    if (!saved[i].is_none()) value.numbers_[i] = detail::loaded_real(saved[i], name_);
  }
  return value;
}

OptionSet::OptionSet(std::unique_ptr<detail::AnyOptions> options) : options_(std::move(options)) {
  add_common_fields();
  for (const Field& field : options_->fields) field.write(options_->owner, field.read());
  check_conflict();
}

OptionSet::OptionSet(const OptionSet& other) : options_(other.options_->clone()) {
  options_->spare = other.options_->spare;
  add_common_fields();
}

void OptionSet::add_common_fields() {
  Fields common = {{"maximize", *options_->maximize},
                   {"master_weights", *options_->master_weights},
                   {"skip_nonfinite", *options_->skip_nonfinite},
                   {"max_grad_norm", *options_->max_grad_norm, non_negative},
                   {"stochastic_rounding", *options_->stochastic_rounding}};
  if (options_->caution != nullptr) common.emplace_back("caution", *options_->caution);
  if (find("lr") == nullptr) options_->fields.insert(options_->fields.begin(), {"lr", *options_->lr, non_negative});
  for (const Field& field : common) {
    if (find(field.name()) == nullptr) options_->fields.push_back(field);
  }
}

const Field* OptionSet::find(std::string_view name) const {
  const auto found = std::ranges::find_if(options_->fields, [&](const Field& field) { return field.name() == name; });
  return found == options_->fields.end() ? nullptr : &*found;
}

bool OptionSet::has(std::string_view name) const {
  if (find(name) != nullptr) return true;
  const Field* betas = find("betas");
  return betas != nullptr && beta_index(name).value_or(betas->size_) < betas->size_;
}

OptionValue OptionSet::get(std::string_view name) const {
  if (const Field* field = find(name)) return field->read();
  if (!has(name)) fail_unknown(name);
  return find("betas")->read()[beta_index(name).value_or(0)];
}

void OptionSet::write(std::string_view name, const OptionValue& value) {
  options_->layout_key.reset();
  if (const Field* field = find(name)) return field->write(options_->owner, value);
  if (!has(name)) fail_unknown(name);
  const Field& betas = *find("betas");
  Field part = betas;
  const std::size_t index = beta_index(name).value_or(0);
  part.name_ = std::array{"beta1", "beta2", "beta3"}[index];
  part.size_ = 1;
  std::visit([&](auto*& member) { member += index; }, part.member_);
  part.write(options_->owner, value);
}

void OptionSet::set(std::string_view name, const OptionValue& value) {
  const OptionValue previous = get(name);
  write(name, value);
  try {
    check_conflict();
  } catch (const Error&) {
    write(name, previous);
    throw;
  }
}

void OptionSet::set(const Settings& settings) {
  OptionSet changed = *this;
  for (const auto& [name, value] : settings) changed.write(name, value);
  changed.check_conflict();
  assign(changed);
}

Settings OptionSet::settings() const {
  Settings all;
  for (const Field& field : options_->fields) all.push_back({field.name(), field.read()});
  return all;
}

void OptionSet::check_conflict() const {
  const auto [rule, names] = options_->conflict();
  if (rule == nullptr) return;
  std::vector<std::string> involved;
  for (const Setting& each : settings()) {
    const auto is_it = [&](const char* name) { return name != nullptr && name == each.name; };
    if (names[0] == nullptr || std::ranges::any_of(names, is_it))
      involved.push_back(each.name + "=" + to_string(each.value));
  }
  fail("{}: {}, but {}", options_->owner, rule, detail::listed(involved));
}

void OptionSet::assign(const OptionSet& other) {
  options_->assign(*other.options_);
  options_->layout_key.reset();
  options_->spare = other.options_->spare;
}

State OptionSet::saved() const {
  State group = State::dict();
  for (const Field& field : options_->fields) group[field.name()] = field.saved();
  return group;
}

State OptionSet::load(const State& group) {
  // PyTorch's state does not name its optimizer. One of these, where it is no option, shows that it is another's.
  constexpr auto telling = std::to_array<std::string_view>(
      {"amsgrad", "beta2_decay", "betas", "centered", "etas", "initial_accumulator_value", "lambd", "max_iter",
       "momentum", "momentum_decay", "nesterov", "ns_steps", "rho"});
  State extras = State::dict();
  for (const auto& [key, value] : group.items()) {
    const std::string name = key.is_integer() ? "" : key.string();
    if (const Field* field = find(name)) {
      field->write(options_->owner, field->parsed(options_->owner, value));
    } else if (name == "decoupled_weight_decay") {
      // PyTorch's AdamW is its Adam with this flag.
      if (!value.boolean()) fail("{}: decoupled_weight_decay is False, so the state is Adam's", options_->owner);
    } else if (std::ranges::find(telling, name) != telling.end()) {
      fail_unknown(name);
    } else if (name != "params" && name != "param_names") {
      extras[key] = value;
    }
  }
  check_conflict();
  return extras;
}

bool detail::is_same_type(const std::type_info& a, const std::type_info& b) {
  if (a == b) return true;
  // Types in the unnamed namespaces of two files may share a name.
  const std::string_view name = a.name();
  return name == b.name() && name.find("_GLOBAL__N") == std::string_view::npos;
}

void OptionSet::fail_unknown(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Field& field : options_->fields) names.emplace_back(field.name());
  fail("{}: there is no option '{}'; the options are {}", options_->owner, name, detail::listed(names));
}

void OptionSet::fail_other_type() const { fail("as: these are the options of {}, in another struct", options_->owner); }

}  // namespace xgrad::optim
