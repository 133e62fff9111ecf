// Chooses, for each call, between a replay, a new recording and a plain run.

#include <algorithm>
#include <list>
#include <map>
#include <ostream>
#include <xgrad/autograd/compile.hpp>
#include <xgrad/autograd/internal/anomaly.hpp>
#include <xgrad/autograd/internal/recording.hpp>
#include <xgrad/tensor/internal/locks.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// The function's own results, on the terms of a replay's: outside the graph, in memory of their own.
Tensors run_plainly(const Invocation& call) {
  Tensors results = call.body(call.arguments);
  for (Tensor& x : results) x = x.defined() ? x.detach() : x;
  for (Tensor& x : results) x = x.defined() && !is_only_holder(impl(x)) ? x.clone() : x;
  return results;
}

bool are_the_same(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  return a.shape() == b.shape() && a.dtype() == b.dtype() && ((a == b) | (a.isnan() & b.isnan())).all().item<bool>();
}

bool are_the_same(const LeafGradients& a, const LeafGradients& b) {
  return std::ranges::equal(a, b, [](const LeafGradient& x, const LeafGradient& y) {
    return x.leaf.is_same(y.leaf) && are_the_same(x.gradient, y.gradient);
  });
}

/// Replays, undoes that, runs the function, and compares all that the two have made and written.
Outcome verify(Recording& recording, const std::vector<Generator>& own_generators, const Invocation& call) {
  std::vector<Generator> generators = own_generators;
  generators[0] = default_generator();
  std::vector<std::vector<std::uint8_t>> states(generators.size());
  std::ranges::transform(generators, states.begin(), &Generator::get_state);
  const std::vector<Array> memory = recording.written_memory(call.arguments);
  std::vector<Array> contents(memory.size());
  std::ranges::transform(memory, contents.begin(), [](const Array& bytes) { return copy_of(bytes, uint8); });

  const Outcome replayed = recording.replay(call.arguments);
  for (std::size_t i = 0; i < memory.size(); ++i)
    copy(memory[i], std::exchange(contents[i], copy_of(memory[i], uint8)));
  for (std::size_t i = 0; i < states.size(); ++i) generators[i].set_state(states[i]);
  Recording again;
  Outcome ran = std::move(Session(again, call).outcome);

  const auto same = [](const auto& a, const auto& b) { return are_the_same(a, b); };
  const auto same_bytes = [](const Array& a, const Array& b) { return equal(make_tensor(a), make_tensor(b)); };
  const char* part = nullptr;
  if (!std::ranges::equal(contents, memory, same_bytes)) part = "what it writes in place";
  if (!same(replayed.assigned, ran.assigned) || !std::ranges::equal(replayed.passes, ran.passes, same))
    part = "a gradient";
  if (!std::ranges::equal(replayed.results, ran.results, same)) part = "a result";
  if (part == nullptr) return ran;
  throw CompileError(message(
      "compile: verify found that the function and its replay differ in {}. A C++ value or a branch that it depends on "
      "has changed since the recording; pass that value as a tensor",
      part));
}

}  // namespace

class CompiledBase::Cache {
 public:
  explicit Cache(const CompileOptions& options) : options_(options) {
    if (options.max_recordings < 1) fail("compile: max_recordings is {}, and must be positive", options.max_recordings);
  }

  /// Nothing if the function should just run.
  std::optional<Outcome> run(const Invocation& call) {
    const WaitGuard turn(lock_);
    const char* reason = made_ == 0 ? "it was the first call" : "no recording had been kept";
    for (auto each = recordings_.begin(); each != recordings_.end();) {
      const char* expiry = each->expiry();
      const char* obstacle = expiry != nullptr ? expiry : each->obstacle(call.arguments);
      if (obstacle == nullptr) {
        recordings_.splice(recordings_.begin(), recordings_, each);
        return replay(*each, call);
      }
      if (each == recordings_.begin()) reason = obstacle;
      each = expiry != nullptr ? recordings_.erase(each) : std::next(each);
    }
    // Where recording has not paid for a long time, it is tried only now and then.
    if (++misses_ > patience() && misses_ % 64 != 0) return ran_plainly("recording had not paid");
    return record(call, reason);
  }

  std::string plan() {
    const WaitGuard turn(lock_);
    std::string text = message("recordings: {}, of which {} kept; replays: {}\n", made_, recordings_.size(), replays_);
    for (const auto& [event, count] : events_) text += message("  {} x {}\n", count, event);
    for (Recording& each : recordings_) {
      text += message("recording for {}; replays: {}\n", each.signature(), each.replays);
      text += each.plan(options_.verify).description();
    }
    return text;
  }

  std::atomic<std::int64_t> made_{0}, replays_{0};

 private:
  std::uint64_t patience() const { return 2 * static_cast<std::uint64_t>(options_.max_recordings) + 6; }

  std::nullopt_t ran_plainly(const char* reason) {
    ++events_[message("ran plainly, as {}", reason)];
    return std::nullopt;
  }

  std::optional<Outcome> replay(Recording& recording, const Invocation& call) {
    if (recording.has_conflict(call.arguments)) return ran_plainly("a tensor that it writes was shared or read-only");
    const replay::Program& program = recording.plan(options_.verify);
    misses_ = 0;
    ++replays_;
    return options_.verify ? verify(recording, program.generators(), call) : recording.replay(call.arguments);
  }

  Outcome record(const Invocation& call, const char* reason) {
    std::list<Recording> added(1);
    Session session(added.front(), call);
    ++made_;
    if (session.cuts_a_graph && !session.differentiates && !std::exchange(has_warned_of_cut_, true)) {
      warn(
          "compile: no gradient flows back through a result. To train, call backward inside the function; for "
          "inference, use NoGradGuard.");
    }
    ++events_[message("recorded, as {}", reason)];
    if (!session.reason_to_give_up().empty()) {
      // Once is nothing: a model may fill a cache in its first call.
      const std::string problem = "the function " + session.reason_to_give_up();
      if (++events_["not kept, as " + problem] == 2) warn("compile: there will be no replays, as " + problem);
    } else if (added.front().has_conflict(call.arguments)) {
      ++events_["not kept, as a tensor that it writes was shared or read-only"];
    } else {
      if (misses_ == patience()) warn(message("compile: the function is recorded anew at each call, as {}", reason));
      if (std::ssize(recordings_) == options_.max_recordings) recordings_.pop_back();
      recordings_.splice(recordings_.begin(), added);
      // After a miss, the next may well be one too, and so planning waits for the first replay.
      if (misses_ == 1) plan_now(recordings_.front());
    }
    return std::move(session.outcome);
  }

  void plan_now(Recording& recording) const {
    // The memory that the plain run has left in the pool would otherwise lie idle beside the arena.
    constexpr std::int64_t large = 1 << 24;
    if (recording.plan(options_.verify).arena_bytes() >= large) empty_cache();
  }

  CompileOptions options_;
  std::atomic<std::uint32_t> lock_{0};
  /// The one that was used last comes first.
  std::list<Recording> recordings_;
  /// The calls since the last replay.
  std::uint64_t misses_ = 0;
  bool has_warned_of_cut_ = false;
  std::map<std::string, std::int64_t> events_;
};

CompiledBase::CompiledBase(const CompileOptions& options) : cache_(std::make_shared<Cache>(options)) {}

CompiledBase::Tensors CompiledBase::call(const Tensors& arguments, const std::function<Tensors(const Tensors&)>& body,
                                         const void* frame) const {
  const Invocation call{arguments, body, frame};
  // Inside another compiled function, it becomes a part of that one's recording.
  std::optional<Outcome> outcome;
  if (session == nullptr && !is_anomaly_enabled()) outcome = cache_->run(call);
  if (!outcome) return run_plainly(call);
  for (LeafGradient& each : outcome->assigned) impl(each.leaf).grad = std::move(Access::ref(each.gradient));
  for (LeafGradients& pass : outcome->passes) accumulate_gradients(std::move(pass));
  return std::move(outcome->results);
}

std::int64_t CompiledBase::recordings() const { return cache_->made_; }
std::int64_t CompiledBase::replays() const { return cache_->replays_; }

std::string CompiledBase::plan() const {
  replay::refuse_if_recording("plan", "prints a compiled function", "call it outside");
  return cache_->plan();
}

std::ostream& operator<<(std::ostream& out, const CompiledBase& function) { return out << function.plan(); }

}  // namespace xgrad
