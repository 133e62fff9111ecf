#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/train/checkpoint.hpp>
#include <xgrad/train/place.hpp>

namespace xgrad::train {
namespace {

using detail::fail;

constexpr const char* version_key = "xgrad_checkpoint";
constexpr const char* generator_key = "xgrad_rng_state";

void restore(Tensor& tensor, const State& state) {
  const Tensor saved = state.is_none() ? Tensor() : state.tensor();
  const bool alike =
      tensor.defined() && saved.defined() && tensor.shape() == saved.shape() && tensor.dtype() == saved.dtype();
  const NoGradGuard no_grad;
  if (alike && detail::array(tensor).storage->read_only == detail::ReadOnly::no) {
    tensor.copy_(saved);
  } else if (tensor.defined() && tensor.requires_grad() && tensor.is_leaf()) {
    // An optimizer would go on training the old one.
    fail("a parameter of {} {} cannot take {}", tensor.dtype(), tensor.shape(),
         saved.defined() ? detail::message("{} {}", saved.dtype(), saved.shape()) : "none");
  } else {
    tensor = saved.defined() ? saved.clone() : saved;
  }
}

}  // namespace

Checkpoint::Part::Part(std::string name, std::string& text)
    : name_(std::move(name)),
      get_([&text] { return State(text); }),
      set_([&text](const State& state) { text = state.string(); }) {}

Checkpoint::Part::Part(std::string name, Tensor& tensor)
    : name_(std::move(name)),
      get_([&tensor] { return tensor.defined() ? State(detail::snapshot(tensor)) : State(); }),
      set_([&tensor](const State& state) { restore(tensor, state); }) {
  remember_ = [&tensor, get = get_] {
    return [&tensor, handle = tensor, values = get()] {
      if (tensor.is_same(handle)) restore(tensor, values);
      tensor = handle;
    };
  };
}

Checkpoint::Part::Part(std::string name, const Generator& generator)
    : name_(std::move(name)),
      get_([generator] { return State(detail::snapshot(from_vector(generator.get_state()))); }),
      set_([generator](const State& state) { generator.set_state(state.tensor().to_vector<std::uint8_t>()); }) {}

Checkpoint::Part::Part(std::string name, State& state)
    : name_(std::move(name)), get_([&state] { return state; }), set_([&state](const State& saved) { state = saved; }) {}

void Checkpoint::Part::check_fits(std::int64_t saved, std::int64_t narrowed) {
  if (saved != narrowed) fail("{} does not fit the variable's type", saved);
}

Checkpoint::Checkpoint(std::initializer_list<Part> parts) {
  for (const Part& part : parts) add(part);
}

void Checkpoint::add(Part part) {
  if (part.name_.starts_with("xgrad_")) fail("Checkpoint: names like '{}' are kept for the format", part.name_);
  for (const Part& other : parts_) {
    if (other.name_ == part.name_) fail("Checkpoint: the name '{}' is used twice", part.name_);
  }
  parts_.push_back(std::move(part));
}

State Checkpoint::state_dict() const {
  State state = {{version_key, format_version}, {generator_key, Part(generator_key, default_generator()).get_()}};
  for (const Part& part : parts_) state[part.name_] = detail::in_context("Checkpoint: '" + part.name_ + "'", part.get_);
  return state;
}

void Checkpoint::load_state_dict(State state) const {
  const State& saved = state;
  if (!saved.is_dict()) fail("Checkpoint: it is a {}, not a dict of parts", saved.kind());
  if (saved.contains(version_key) && saved[version_key].integer() > format_version) {
    fail("Checkpoint: it has format {}, and this xgrad reads up to {}; use a newer one", saved[version_key].integer(),
         format_version);
  }
  std::vector<Part> parts = parts_;
  // One that PyTorch wrote has no generator.
  if (saved.contains(generator_key)) parts.insert(parts.begin(), Part(generator_key, default_generator()));
  for (const Part& part : parts) detail::in_context("Checkpoint", [&] { static_cast<void>(saved[part.name_]); });

  // A module loads wholly or not at all, so the one that goes last needs no copy to fall back on.
  std::stable_partition(parts.begin(), parts.end(), [](const Part& part) { return !part.is_module_; });
  std::vector<std::function<void()>> undo;
  for (const Part& part : parts) {
    if (&part == &parts.back() && part.is_module_) break;
    undo.push_back(part.remember_ ? part.remember_() : [&part, before = part.get_()] { part.set_(before); });
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    try {
      detail::in_context("Checkpoint: '" + parts[i].name_ + "'", [&] { parts[i].set_(saved[parts[i].name_]); });
      state.erase(parts[i].name_);  // frees its memory
    } catch (...) {
      // The part that failed is put back too: a user's own may have changed half of itself.
      for (std::size_t j = 0; j < std::min(i + 1, undo.size()); ++j) {
        try {
          undo[j]();
        } catch (const std::exception& error) {
          if (j < i)
            detail::warn(detail::message("Checkpoint: cannot put '{}' back: {}", parts[j].name_, error.what()));
        }
      }
      throw;
    }
  }
}

void Checkpoint::save(const std::string& path) const {
  // Every rank asks for the state, since a sharded optimizer gathers it from all of them.
  const State state = state_dict();
  if (is_main_process()) io::save(path, state, {.format = io::Format::pytorch});
}

void Checkpoint::load(const std::string& path, const io::LoadOptions& options) const {
  State state = io::load(path, options);
  detail::in_context("load: " + path, [&] { load_state_dict(std::move(state)); });
}

}  // namespace xgrad::train
