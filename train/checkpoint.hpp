#pragma once

#include <xgrad/io/serialization.hpp>
#include <xgrad/tensor/generator.hpp>

namespace xgrad::nn {
class Module;
}

namespace xgrad::train {

/// Anything that can be saved and restored: a module, an optimizer, a scheduler, a loader, or a type of the user's.
/// Its `state_dict()` must be a snapshot, which later changes to the object leave alone.
template <class T>
concept Stateful = requires(T& object, const State& state) {
  { object.state_dict() } -> std::convertible_to<State>;
  object.load_state_dict(state);
};

/// Names the parts of a run once, and then saves or restores them all, with the default generator, in one call. It
/// refers to the parts, which must outlive it.
///
///     train::Checkpoint checkpoint{{"model", model}, {"optimizer", opt}, {"loader", loader}, {"best", best_loss}};
///     checkpoint.save("run.pt");
///     checkpoint.load("run.pt");
class Checkpoint {
 public:
  /// The format that `save` writes. `load` reads this one and all before it.
  static constexpr std::int64_t format_version = 1;

  /// A name, and a variable that is stateful, a number, a string, a tensor, a generator or a `State`.
  class Part {
   public:
    template <Stateful T>
    Part(std::string name, T& object)
        : name_(std::move(name)),
          get_([&object]() -> State { return object.state_dict(); }),
          set_([&object](const State& state) { object.load_state_dict(state); }),
          is_module_(std::is_convertible_v<T*, const nn::Module*>) {
      if constexpr (requires { remember_position(object); })
        remember_ = [&object] { return remember_position(object); };
    }
    template <class T>
    requires std::is_arithmetic_v<T> Part(std::string name, T& number)
        : name_(std::move(name)), get_([&number] { return State(number); }), set_([&number](const State& state) {
            if constexpr (std::floating_point<T>) {
              number = static_cast<T>(state.real());
            } else if constexpr (std::same_as<T, bool>) {
              number = state.boolean();
            } else {
              check_fits(state.integer(), static_cast<std::int64_t>(static_cast<T>(state.integer())));
              number = static_cast<T>(state.integer());
            }
          }) {}
    Part(std::string name, std::string& text);
    /// A defined tensor of the saved shape and dtype is written in place. Otherwise the handle is rebound.
    Part(std::string name, Tensor& tensor);
    Part(std::string name, const Generator& generator);
    Part(std::string name, State& state);

   private:
    friend Checkpoint;
    static void check_fits(std::int64_t saved, std::int64_t narrowed);

    std::string name_;
    std::function<State()> get_;
    std::function<void(const State&)> set_;
    std::function<std::function<void()>()> remember_;  // returns what undoes a load, if `set_(get_())` does not
    bool is_module_ = false;
  };

  Checkpoint() = default;
  Checkpoint(std::initializer_list<Part> parts);
  /// Names one more part.
  void add(Part part);

  /// Writes a PyTorch file. After a crash or a full disk, `path` still holds the last good one.
  void save(const std::string& path) const;
  /// Restores every part, or throws and changes none. Entries of the file that are not named here are left out.
  void load(const std::string& path, const io::LoadOptions& options = {}) const;

  /// What `save` writes and `load` reads, for streams and for keeping in memory.
  State state_dict() const;
  void load_state_dict(State state) const;

 private:
  std::vector<Part> parts_;
};

}  // namespace xgrad::train
