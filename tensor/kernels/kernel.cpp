#include <xgrad/tensor/kernels/kernel.hpp>

namespace xgrad::detail {
namespace {

thread_local constinit bool is_in_kernel = false;

template <class Visit>
void for_observers(const Visit& visit) {
  for (const ModeValue* each = mode_value(Mode::observer); each != nullptr; each = each->older) {
    if (!each->has_ended) visit(*static_cast<KernelObserver*>(each->object.get()));
  }
}

}  // namespace

constinit const Array no_array;

ObservedCall::ObservedCall(KernelCall call) : call_(std::move(call)), is_outermost_(!is_in_kernel) {
  if (is_outermost_) for_observers([this](KernelObserver& observer) { observer.before(call_); });
  is_in_kernel = true;
}

ObservedCall::~ObservedCall() {
  is_in_kernel = !is_outermost_;
  if (is_outermost_) for_observers([this](KernelObserver& observer) { observer.after(call_); });
}

}  // namespace xgrad::detail
