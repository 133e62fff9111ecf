#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/wrapper.hpp>

namespace xgrad::optim {

const Optimizer& Wrapper::checked(const char* kind, const Optimizer* inner) {
  if (inner == nullptr) detail::fail("{}: the inner optimizer is null", kind);
  if (const auto* wrapper = dynamic_cast<const Wrapper*>(inner); wrapper != nullptr && !wrapper->can_be_wrapped()) {
    detail::fail("{}: {} must be the outermost wrapper, so wrap the optimizer inside it", kind, wrapper->kind_);
  }
  return *inner;
}

Wrapper::Wrapper(const char* kind, std::unique_ptr<Optimizer> inner)
    : Optimizer(WrapperOf{checked(kind, inner.get())}), kind_(kind), inner_(std::move(inner)) {}

Optimizer& Wrapper::wrapped() const {
  detail::core_of(*this);  // refuses one that has been moved from
  return *inner_;
}

std::string Wrapper::name() const { return detail::message("{}({})", kind_, wrapped().name()); }

std::string Wrapper::repr() const {
  const std::string inside = wrapped().repr();
  std::string text = detail::message("{} (\n", kind_);
  for (const auto& [option, value] : settings()) text += detail::message("{}: {}\n", option, value);
  return text + inside + "\n)";
}

}  // namespace xgrad::optim
