#pragma once

#include <xgrad/autograd/tensor.hpp>
#include <xgrad/train/place.hpp>

namespace xgrad::detail {
class Channel;
}

namespace xgrad::distributed {

/// How `World::all_reduce` combines the ranks' values.
enum class ReduceOp : std::uint8_t { sum, avg, min, max };

/// The processes that train together: those that `mpirun` started, or this one alone. There is one at a time, and one
/// thread uses it. Every rank must make the same calls in the same order; if they differ, each gets an error that says
/// how. An exception that leaves the `World`'s scope ends the whole job.
class World {
 public:
  /// Starts MPI unless the program has. Ranks on one machine divide its cores, unless `XGRAD_NUM_THREADS` or
  /// `OMP_NUM_THREADS` is set.
  World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  /// Waits for the other ranks.
  ~World();

  /// This process's number, from 0, and how many there are.
  int rank() const { return place_.rank; }
  int size() const { return place_.size; }
  /// For `DataLoaderOptions::place`.
  train::Place place() const { return place_; }

  /// Returns when every rank has called it.
  void barrier() const;
  /// Overwrites `x` with rank `src`'s, outside the graph.
  void broadcast(const Tensor& x, int src = 0) const;
  /// Overwrites `x` with the combination of all ranks', outside the graph. 16-bit floats are combined in float32.
  void all_reduce(const Tensor& x, ReduceOp op = ReduceOp::sum) const;
  /// The combination of all ranks' values of a metric.
  [[nodiscard]] double all_reduce(double value, ReduceOp op = ReduceOp::sum) const;

 private:
  friend class DataParallel;
  friend class Sharded;

  std::shared_ptr<detail::Channel> channel_;
  train::Place place_;
  int previous_threads_;
  int exceptions_;
};

}  // namespace xgrad::distributed
