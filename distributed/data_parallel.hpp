#pragma once

#include <xgrad/distributed/world.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::distributed {

/// While it lives, every `backward()` that reaches the model ends by averaging the parameters' gradients over the
/// ranks. A rank that did not use a parameter counts as zero; one that no rank used keeps no gradient. Go on calling
/// the model itself. It covers the parameters that the model has when it is made.
class DataParallel {
 public:
  /// Checks that the ranks' models are alike, and gives them all rank 0's parameters and buffers.
  DataParallel(const nn::Module& model, const World& world);
  DataParallel(const DataParallel&) = delete;
  DataParallel& operator=(const DataParallel&) = delete;
  ~DataParallel();

  /// Gives every rank rank 0's buffers. Running statistics are otherwise each rank's own.
  void broadcast_buffers() const;

 private:
  friend class NoSyncGuard;
  struct Replica;
  std::shared_ptr<Replica> replica_;
  std::vector<HookHandle> hooks_;
};

/// While it lives, gradients accumulate without traffic. The next `backward()` after it averages them all. Of
/// several guards the newest that lives decides, in whichever order they end.
class NoSyncGuard {
 public:
  [[nodiscard]] explicit NoSyncGuard(const DataParallel& parallel, bool enabled = true);
  NoSyncGuard(const NoSyncGuard&) = delete;
  NoSyncGuard& operator=(const NoSyncGuard&) = delete;
  ~NoSyncGuard();

 private:
  std::shared_ptr<DataParallel::Replica> replica_;
};

}  // namespace xgrad::distributed
