#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/nn/layers/loss.hpp>

void xgrad::detail::add_loss_buffer(nn::Module& loss, const char* name, Tensor& member) {
  ModuleTree::add_member(loss, name, member, Role::buffer);
}
