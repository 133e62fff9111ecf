#pragma once

#include <xgrad/tensor/memory.hpp>

namespace xgrad::detail {

/// A C++ value on which it depends what ops a model runs, such as a module's mode. A compiled function that looks at
/// one is replayed only while it has the same value.
class Setting {
 public:
  /// The value, where a recording can still see it when the setting is gone.
  struct Cell : Counted {
    static constexpr int gone = -1;
    explicit Cell(int first) : value(first) {}
    std::atomic<int> value;
  };

  /// Values are not negative.
  explicit Setting(int value) : cell_(Ref<Cell>::make(value)) {}
  Setting(const Setting& other) : Setting(other.get()) {}
  Setting& operator=(const Setting&) = delete;
  ~Setting() { cell_->value = Cell::gone; }

  int get() const;
  void set(int value);
  /// Keeps the value, but ends every recording that has looked at it.
  void renew();

 private:
  Ref<Cell> cell_;
};

}  // namespace xgrad::detail
