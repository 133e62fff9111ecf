#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/adapters.hpp>
#include <xgrad/nn/layers/dropout.hpp>

namespace xgrad::detail {
namespace {

constexpr std::array adapter_parts{"lora_dropout", "lora_A", "lora_B"};

template <class Child>
Child* add_to_layer(nn::Linear& layer, const char* name, Child child) {
  auto owner = as_child(std::make_unique<Child>(std::move(child)));
  Child* const address = owner.get();
  owner->train(layer.is_training());
  ModuleTree::add_child(layer, name, std::move(owner));
  return address;
}

bool has_any_end(const std::string& name, const std::vector<std::string>& ends) {
  return std::ranges::any_of(ends, [&](const std::string& end) { return has_end(name, end); });
}

/// The parameters of the modules that `modules_to_save` names, or has named in an earlier call.
std::vector<Tensor> parameters_to_save(nn::Module& model, const std::vector<std::string>& ends) {
  std::vector<Tensor> parameters;
  for (const Slot& slot : ModuleTree::slots(model)) {
    if (slot.joins_adapters) parameters.push_back(slot.tensor);
  }
  const auto modules = model.named_modules();
  for (const std::string& end : ends) {
    const std::size_t before = parameters.size();
    for (const auto& [name, module] : modules) {
      if (has_end(name, end)) std::ranges::copy(module.parameters(), std::back_inserter(parameters));
    }
    if (parameters.size() == before) fail("add_lora: modules_to_save has '{}', which is no module with weights", end);
  }
  return parameters;
}

std::vector<nn::Linear*> find_targets(nn::Module& model, const nn::LoraOptions& options) {
  const std::vector<NamedLinear> layers = linear_layers(model);
  for (const std::string& end : options.target_modules) {
    if (std::ranges::any_of(layers, [&](const NamedLinear& each) { return has_end(each.name, end); })) continue;
    std::string known;
    for (const NamedLinear& each : layers) {
      const std::string last = "'" + split_at_last_dot(each.name).second + "'";
      if (known.find(last) == std::string::npos) known += (known.empty() ? "" : ", ") + last;
    }
    fail("add_lora: the target '{}' is no Linear layer of {}, which has {}{}", end, model.name(),
         known.empty() ? "none" : known,
         end == "all-linear" || end.find_first_of("*|(") != std::string::npos
             ? "; give names and no pattern, or no target_modules for all of them"
             : "");
  }
  std::vector<nn::Linear*> targets;
  for (const auto& [name, layer, adapter] : layers) {
    bool is_target = options.target_modules.empty() || has_any_end(name, options.target_modules);
    for (std::string part = name; !part.empty(); part = split_at_last_dot(part).first) {
      if (has_any_end(part, options.modules_to_save)) is_target = false;
    }
    if (!is_target) continue;
    if (adapter != nullptr) fail("add_lora: '{}' has an adapter already; call merge_lora first", name);
    for (const char* part : adapter_parts) ModuleTree::check_name("add_lora", *layer, part);
    targets.push_back(layer);
  }
  if (targets.empty()) fail("add_lora: {} has no Linear layer to adapt", model.name());
  return targets;
}

}  // namespace

Tensor Adapter::add_to(const Tensor& y, const Tensor& x) const {
  // The scaling is cheapest where there are only r features.
  const Tensor low_rank = (*a)((*dropout)(x.to(a->weight.dtype()))) * scaling_of(*this);
  return (y + (*b)(low_rank)).to(y.dtype());
}

std::vector<NamedLinear> linear_layers(nn::Module& model) {
  std::vector<NamedLinear> layers;
  std::unordered_set<const nn::Linear*> within_adapters;
  for (const auto& [name, module] : model.named_modules()) {
    auto* const layer = dynamic_cast<nn::Linear*>(&module);
    if (layer == nullptr || within_adapters.contains(layer)) continue;
    Adapter* const adapter = AdapterAccess::of(*layer).get();
    if (adapter != nullptr) within_adapters.insert({adapter->a, adapter->b});
    layers.push_back({name, layer, adapter});
  }
  return layers;
}

std::vector<NamedLinear> adapted_layers(const char* op, nn::Module& model) {
  std::vector<NamedLinear> layers = linear_layers(model);
  std::erase_if(layers, [](const NamedLinear& each) { return each.adapter == nullptr; });
  if (layers.empty()) fail("{}: {} has no adapters; call add_lora first", op, model.name());
  return layers;
}

bool has_end(const std::string& name, const std::string& end) { return name == end || name.ends_with("." + end); }

double alpha_divisor(std::int64_t r, bool is_rank_stabilised) {
  return is_rank_stabilised ? std::sqrt(static_cast<double>(r)) : static_cast<double>(r);
}

double scaling_of(const Adapter& adapter) {
  return adapter.alpha / alpha_divisor(adapter.a->out_features, adapter.is_rank_stabilised);
}

void check_lora_options(const char* op, const nn::LoraOptions& options) {
  within(op, "r", options.r, 1, std::int64_t{1} << 16);
  probability(op, "lora_dropout", options.lora_dropout);
  if (!std::isfinite(options.lora_alpha)) fail("{}: lora_alpha must be finite, but is {}", op, options.lora_alpha);
}

void attach_adapter(nn::Linear& layer, const nn::LoraOptions& options) {
  std::unique_ptr<Adapter>& adapter = AdapterAccess::of(layer);
  if (!adapter) {
    // As in peft, and so with its numbers: both are drawn, `a` is drawn again, and then rounded to the layer's dtype.
    nn::Linear a(layer.weight.size(1), options.r, {.bias = false});
    nn::Linear b(options.r, layer.weight.size(0), {.bias = false});
    draw_weights(a.weight, {});
    nn::init::zeros_(b.weight);
    a.to(layer.weight.dtype());
    for (nn::Linear* part : {&a, &b}) part->to(compute_type(layer.weight.dtype()));
    adapter = std::make_unique<Adapter>(Adapter{.dropout = add_to_layer(layer, "lora_dropout", nn::Dropout()),
                                                .a = add_to_layer(layer, "lora_A", std::move(a)),
                                                .b = add_to_layer(layer, "lora_B", std::move(b))});
  }
  adapter->dropout->p = options.lora_dropout;
  adapter->alpha = options.lora_alpha;
  adapter->is_rank_stabilised = options.use_rslora;
  ModuleTree::note_change(layer);
}

void freeze_all_but_adapters(nn::Module& model, std::vector<Tensor> kept) {
  std::unordered_set<const TensorImpl*> joining;
  for (const Tensor& parameter : kept) joining.insert(&impl(parameter));
  for (const Slot& slot : ModuleTree::slots(model)) slot.joins_adapters = joining.contains(&impl(slot.tensor));
  for (const auto& [name, layer, adapter] : linear_layers(model)) {
    if (adapter != nullptr) kept.insert(kept.end(), {adapter->a->weight, adapter->b->weight});
  }
  model.requires_grad_(false);
  for (const Tensor& parameter : kept) parameter.requires_grad_(parameter.is_floating_point());
  // An optimizer would go on applying a gradient that was left over.
  for (const Tensor& parameter : model.parameters()) {
    if (!parameter.requires_grad()) parameter.set_grad({});
  }
}

}  // namespace xgrad::detail

namespace xgrad::nn {

using namespace detail;

void add_lora(Module& model, const LoraOptions& options) {
  check_lora_options("add_lora", options);
  const std::vector<Linear*> targets = find_targets(model, options);
  freeze_all_but_adapters(model, parameters_to_save(model, options.modules_to_save));
  for (Linear* layer : targets) attach_adapter(*layer, options);
}

void merge_lora(Module& model) {
  const std::vector<NamedLinear> layers = adapted_layers("merge_lora", model);
  for (const auto& [name, layer, adapter] : layers) {
    if (Call::is_under_way(*layer)) fail("merge_lora: '{}' is in the middle of its forward pass", name);
    check_writable("merge_lora", array(layer->weight));
  }
  std::unordered_map<const TensorImpl*, int> uses;
  for (const Slot& slot : ModuleTree::slots(model)) {
    ++uses[&impl(slot.tensor)];
    slot.joins_adapters = false;
  }
  const NoGradGuard no_grad;
  for (const auto& [name, layer, adapter] : layers) {
    Tensor& weight = layer->weight;
    if (uses[&impl(weight)]-- > 1) {
      warn(message("merge_lora: the weight of '{}' is no longer tied, as its adapter changes it alone.", name));
      weight = weight.clone().requires_grad_(weight.requires_grad());
    }
    const DType wide = compute_type(weight.dtype());
    weight.add_(matmul(adapter->b->weight.to(wide), adapter->a->weight.to(wide)).mul_(scaling_of(*adapter)));
    AdapterAccess::of(*layer).reset();
    for (const char* part : adapter_parts) ModuleTree::remove_child(*layer, part);
  }
}

}  // namespace xgrad::nn
