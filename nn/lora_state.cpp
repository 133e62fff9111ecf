// Adapters in peft's formats. There a key is the model's own after a prefix, except that an adapted layer's weight and
// bias lie one level down, in "base_layer".

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/adapters.hpp>
#include <xgrad/nn/layers/dropout.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

constexpr const char* load_op = "load_lora";
constexpr const char* peft_prefix = "base_model.model.";

bool is_trained(const Slot& slot) {
  return slot.role == Role::parameter && (slot.joins_adapters || slot.tensor.requires_grad());
}

/// The modules that directly hold a parameter that is trained, adapters included.
std::set<std::string> trained_modules(const Module& model) {
  std::set<std::string> names;
  for (const Slot& slot : ModuleTree::slots(model)) {
    if (is_trained(slot)) names.insert(split_at_last_dot(slot.name).first);
  }
  return names;
}

/// A list by which peft finds exactly the modules `names`: their last parts where that will do.
State shortest_names(Module& model, const std::set<std::string>& names) {
  std::set<std::string> ambiguous;
  for (const auto& [name, module] : model.named_modules()) {
    if (!names.contains(name)) ambiguous.insert(split_at_last_dot(name).second);
  }
  std::set<std::string> ends;
  for (const std::string& name : names) {
    const std::string last = split_at_last_dot(name).second;
    ends.insert(ambiguous.contains(last) ? name : last);
  }
  return State::list({ends.begin(), ends.end()});
}

/// A whole number as an integer, which is what peft writes.
State number(double value) {
  return value == std::trunc(value) && std::abs(value) < 1e15 ? State(static_cast<std::int64_t>(value)) : State(value);
}

/// A setting that is there, and is not none, false or empty.
bool is_set(const State& config, const char* key) {
  if (!config.contains(key) || config[key].is_none()) return false;
  const State& value = config[key];
  if (value.kind() == State::Kind::boolean) return value.boolean();
  return !(value.is_dict() || value.is_sequence()) || value.size() > 0;
}

/// Refuses what would load without a complaint, and then compute something else than it does in peft.
void check_variant(const State& config) {
  if (is_set(config, "peft_type") && config["peft_type"].string() != "LORA") {
    fail("{}: the peft_type is '{}', and not 'LORA'", load_op, config["peft_type"].string());
  }
  for (const char* key : {"use_dora", "use_qalora", "lora_bias", "alora_invocation_tokens", "layer_replication"}) {
    if (is_set(config, key)) fail("{}: the config sets {}, and xgrad has only plain LoRA", load_op, key);
  }
  if (is_set(config, "init_lora_weights") && config["init_lora_weights"].kind() == State::Kind::string) {
    const std::string& method = config["init_lora_weights"].string();
    if (method == "gaussian" || method == "eva" || method == "orthogonal") return;
    fail("{}: init_lora_weights is '{}', which changes the base model; have peft convert it to plain LoRA", load_op,
         method);
  }
}

/// The value of "r" or "lora_alpha" for one layer. In peft a pattern is a regular expression; here only a name's end.
const State& setting_for(const std::string& layer, const State& config, const char* key, const char* patterns) {
  if (!is_set(config, key)) fail("{}: the config has no '{}'", load_op, key);
  if (!is_set(config, patterns)) return config[key];
  for (const auto& [pattern, value] : config[patterns].items()) {
    std::string end = pattern.string();
    std::erase(end, '\\');
    if (end.find_first_of("*+?|()[{$") != std::string::npos) {
      fail("{}: {} has the regular expression {}; list the layers by name", load_op, patterns, pattern);
    }
    if (end.starts_with('^') ? layer == end.substr(1) : has_end(layer, end)) return value;
  }
  return config[key];
}

LoraOptions options_for(const std::string& layer, const State& config) {
  for (const char* key : {"r", "lora_alpha", "lora_dropout", "use_rslora"}) {
    if (config.contains(key) && config[key].kind() == State::Kind::string) {
      fail("{}: the config's {} is the string '{}'; write it without quotes", load_op, key, config[key].string());
    }
  }
  LoraOptions options{.r = setting_for(layer, config, "r", "rank_pattern").integer(),
                      .lora_alpha = setting_for(layer, config, "lora_alpha", "alpha_pattern").real(),
                      .lora_dropout = is_set(config, "lora_dropout") ? config["lora_dropout"].real() : 0,
                      .use_rslora = is_set(config, "use_rslora") && config["use_rslora"].boolean()};
  check_lora_options(load_op, options);
  return options;
}

State with_own_keys(const State& weights) {
  State state = State::dict();
  for (const auto& [key, value] : weights.items()) {
    std::string name = key.string();
    if (name.starts_with(peft_prefix)) name.erase(0, std::string_view(peft_prefix).size());
    const auto [owner, last] = split_at_last_dot(name);
    state[has_end(owner, "base_layer") ? dotted(split_at_last_dot(owner).first, last) : name] = value;
  }
  return state;
}

}  // namespace

State lora_state_dict(Module& model) {
  std::set<std::string> adapted;
  std::set<std::string> saved = trained_modules(model);
  for (const NamedLinear& each : adapted_layers("lora_state_dict", model)) {
    adapted.insert(each.name);
    saved.insert({dotted(each.name, "lora_A"), dotted(each.name, "lora_B")});
  }
  State state = State::dict();
  for (const Slot& slot : ModuleTree::slots(model)) {
    const auto [owner, last] = split_at_last_dot(slot.name);
    const bool is_base = adapted.contains(owner);
    if (is_base ? !is_trained(slot) : !saved.contains(owner) || slot.role == Role::unsaved_buffer) continue;
    state[peft_prefix + (is_base ? dotted(owner, "base_layer." + last) : slot.name)] = snapshot(slot.tensor);
  }
  return state;
}

State lora_config(Module& model) {
  const std::vector<NamedLinear> layers = adapted_layers("lora_config", model);
  const Adapter& first = *layers.front().adapter;
  std::set<std::string> adapted;
  std::set<std::string> others = trained_modules(model);
  State ranks = State::dict();
  State alphas = State::dict();
  for (const auto& [name, layer, adapter] : layers) {
    adapted.insert(name);
    for (const std::string& part : {name, dotted(name, "lora_A"), dotted(name, "lora_B")}) others.erase(part);
    const std::int64_t r = adapter->a->out_features;
    const double alpha = adapter->is_rank_stabilised == first.is_rank_stabilised
                             ? adapter->alpha
                             : scaling_of(*adapter) * alpha_divisor(r, first.is_rank_stabilised);
    if (r != first.a->out_features) ranks["^" + name] = r;
    if (alpha != first.alpha) alphas["^" + name] = number(alpha);
  }
  others.erase("");
  return {{"peft_type", "LORA"},
          {"r", first.a->out_features},
          {"lora_alpha", number(first.alpha)},
          {"target_modules", shortest_names(model, adapted)},
          {"lora_dropout", first.dropout->p},
          {"use_rslora", first.is_rank_stabilised},
          {"modules_to_save", others.empty() ? State() : State::list({others.begin(), others.end()})},
          {"rank_pattern", ranks},
          {"alpha_pattern", alphas},
          {"bias", "none"}};
}

void load_lora_state_dict(Module& model, const State& weights, const State& config) {
  if (!weights.is_dict() || !config.is_dict()) {
    fail("{}: the weights and the config must be dicts, but are a {} and a {}", load_op, weights.kind(), config.kind());
  }
  check_variant(config);
  const State state = with_own_keys(weights);

  // The shape that each key would have once the adapters are there.
  std::map<std::string, Shape> shapes;
  for (const Slot& slot : ModuleTree::slots(model)) {
    if (slot.role != Role::unsaved_buffer) shapes[slot.name] = slot.tensor.shape();
  }
  std::vector<std::pair<Linear*, LoraOptions>> targets;
  for (const auto& [name, layer, adapter] : linear_layers(model)) {
    const std::string a = dotted(name, "lora_A.weight");
    const std::string b = dotted(name, "lora_B.weight");
    if (!state.contains(a) && !state.contains(b)) {
      if (adapter == nullptr) continue;
      fail("{}: '{}' has an adapter already, and the weights have none for it; load them into a model without adapters",
           load_op, name);
    }
    if (!state.contains(a) || !state.contains(b)) fail("{}: '{}' is missing", load_op, state.contains(a) ? b : a);
    const std::int64_t r = targets.emplace_back(layer, options_for(name, config)).second.r;
    if (adapter != nullptr && adapter->a->out_features != r) {
      fail("{}: '{}' has an adapter of rank {} already, and not {}", load_op, name, adapter->a->out_features, r);
    }
    shapes[a] = {r, layer->weight.size(1)};
    shapes[b] = {layer->weight.size(0), r};
  }
  for (const auto& [key, value] : state.items()) {
    const auto shape = shapes.find(key.string());
    if (shape == shapes.end()) fail("{}: {} fits no Linear layer and no weight of {}", load_op, key, model.name());
    if (!value.is_tensor() || value.tensor().shape() != shape->second) {
      fail("{}: {} must be a tensor of shape {}, but is a {}", load_op, key, shape->second,
           value.is_tensor() ? message("tensor of shape {}", value.tensor().shape()) : to_string(value.kind()));
    }
  }
  if (targets.empty()) fail("{}: the weights hold no adapter", load_op);

  for (const auto& target : targets) skip_init([&] { attach_adapter(*target.first, target.second); });
  model.load_state_dict(state, {.strict = false});
  std::vector<Tensor> kept;
  for (const Slot& slot : ModuleTree::slots(model)) {
    if (slot.role == Role::parameter && state.contains(slot.name)) kept.push_back(slot.tensor);
  }
  freeze_all_but_adapters(model, kept);
}

}  // namespace xgrad::nn
