#include <xgrad/tensor/memory.hpp>
#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad::detail {
namespace {

ModeValue*& newest(Mode mode) { return mode_values[static_cast<std::size_t>(mode)]; }

void unlink(ModeValue*& link) {
  ModeValue* value = std::exchange(link, link->older);
  value->~ModeValue();
  pool_free(value, sizeof(ModeValue));
}

}  // namespace

thread_local constinit decltype(mode_values) mode_values{};

const ModeValue* drop_ended_values(Mode mode) {
  while (newest(mode) != nullptr && newest(mode)->has_ended) unlink(newest(mode));
  return newest(mode);
}

ModeGuard::ModeGuard(Mode mode, int number, std::shared_ptr<void> object)
    : mode_(mode), value_(new (pool_allocate(sizeof(ModeValue))) ModeValue{number, std::move(object), newest(mode)}) {
  newest(mode) = value_;
}

ModeGuard::~ModeGuard() {
  for (ModeValue** link = &newest(mode_); *link != nullptr; link = &(*link)->older) {
    if (*link != value_) continue;
    unlink(*link);
    return;
  }
  value_->has_ended = true;
}

}  // namespace xgrad::detail
