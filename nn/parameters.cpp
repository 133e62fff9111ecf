#include <algorithm>
#include <unordered_map>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/nn/parameters.hpp>

namespace xgrad::detail {
namespace {

/// The pieces of `vector`, in the tensors' shapes and dtypes.
std::vector<Tensor> split_like(const char* op, const Tensor& vector, TensorList tensors) {
  std::vector<std::int64_t> sizes(tensors.size());
  std::int64_t total = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = array(op, tensors[i]).numel;
    total += sizes[i];
  }
  if (array(op, vector).shape != Shape{total}) {
    fail("{}: the parameters need a vector of shape [{}], but it has shape {}", op, total, vector.shape());
  }
  std::vector<Tensor> pieces = vector.split(sizes);
  for (std::size_t i = 0; i < sizes.size(); ++i) pieces[i] = pieces[i].reshape_as(tensors[i]).type_as(tensors[i]);
  return pieces;
}

NamedTensors named_pieces(const nn::Module& module, const Tensor& vector) {
  const std::vector<Tensor> pieces = split_like("functional_call", vector, module.parameters());
  NamedTensors named = module.named_parameters();
  for (std::size_t i = 0; i < named.size(); ++i) named[i].second = pieces[i];
  return named;
}

}  // namespace

struct Substitution::Swap {
  Slot slot;
  Tensor original;
  /// How many handles and graph nodes held the original when the call began.
  std::int32_t owners = 0;
};

Substitution::Substitution(nn::Module& module, const Tensor& vector)
    : Substitution(module, named_pieces(module, vector)) {}

Substitution::Substitution(nn::Module& module, const NamedTensors& values) {
  const std::vector<Slot> slots = ModuleTree::slots(module);
  std::unordered_map<const TensorImpl*, Tensor> substitutes;
  for (const auto& [name, value] : values) {
    const auto slot = std::ranges::find(slots, name, &Slot::name);
    if (slot == slots.end()) fail("functional_call: {} has no parameter or buffer '{}'", module.name(), name);
    if (array("functional_call", value).shape != slot->tensor.shape()) {
      fail("functional_call: '{}' must have shape {}, but has {}", name, slot->tensor.shape(), value.shape());
    }
    if (!substitutes.try_emplace(&impl(slot->tensor), value).first->second.is_same(value)) {
      fail("functional_call: '{}' is given twice, or is tied to a tensor that is given another value", name);
    }
  }
  for (const Slot& slot : slots) {
    const auto found = substitutes.find(&impl(slot.tensor));
    if (found != substitutes.end() && !found->second.is_same(slot.tensor)) swaps_.push_back({slot, slot.tensor});
  }
  for (const Swap& swap : swaps_) swap.slot.tensor = substitutes.at(&impl(swap.original));
  substitutes.clear();
  for (Swap& swap : swaps_) swap.owners = impl(swap.original).owners();
}

Substitution::~Substitution() {
  for (const Swap& swap : swaps_) {
    if (impl(swap.original).owners() <= swap.owners) continue;
    warn(
        message("functional_call: the call used the module's own '{}', and not the tensor that was given. A module "
                "must keep what register_parameter returns as a Tensor&, not as a copy.",
                swap.slot.name));
  }
  for (const Swap& swap : swaps_) swap.slot.tensor = swap.original;
}

}  // namespace xgrad::detail

namespace xgrad::nn {

Tensor parameters_to_vector(TensorList parameters) {
  if (parameters.size() == 0) detail::fail("parameters_to_vector: the list of parameters is empty");
  std::vector<Tensor> pieces(parameters.size());
  for (std::size_t i = 0; i < pieces.size(); ++i) pieces[i] = parameters[i].flatten();
  return cat(pieces);
}

void vector_to_parameters(const Tensor& vector, TensorList parameters) {
  const char* op = "vector_to_parameters";
  const NoGradGuard no_grad;
  const std::vector<Tensor> pieces = detail::split_like(op, vector, parameters);
  for (std::size_t i = 0; i < pieces.size(); ++i) detail::check_writable(op, detail::array(parameters[i]));
  for (std::size_t i = 0; i < pieces.size(); ++i) parameters[i].copy_(pieces[i]);
}

}  // namespace xgrad::nn
