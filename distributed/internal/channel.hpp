#pragma once

#include <mpi.h>

#include <string>
#include <xgrad/distributed/world.hpp>

namespace xgrad::detail {

/// Tensors travel in messages of about this size: large enough to hide the latency, small enough to stay in cache.
inline constexpr std::int64_t bucket_bytes = std::int64_t{1} << 20;

/// xgrad's own MPI communicator. Each exchange starts with `agree`, which turns what would be a hang into an error.
class Channel {
 public:
  /// Starts MPI if need be.
  Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() = default;

  /// Leaves the job, after which every call is an error. Unless all ranks leave alike, the job fails.
  void close(bool failing) noexcept;
  bool is_open() const { return communicator_ != MPI_COMM_NULL; }
  train::Place place() const { return place_; }
  /// How many ranks, this one included, may run on any of this one's CPUs.
  int count_neighbours() const;

  /// Throws on every rank, naming the first line that differs, unless all give the same account of what they are doing.
  void agree(const std::string& account) const;
  /// Every rank's bytes, in the order of the ranks.
  std::vector<std::string> all_gather(const std::string& bytes) const;
  /// In place, on contiguous float32, float64 or int64. `avg` only sums.
  void all_reduce(const Array& values, distributed::ReduceOp op) const;
  /// Overwrites the tensors, which must be writable, with those of `root`. With `room` from `make_room`, it allocates
  /// nothing.
  void broadcast(const std::vector<Tensor>& tensors, int root, Array room = {}) const;
  /// Grows `room`, if need be, to hold any message of a broadcast of these tensors.
  static void make_room(Array& room, const std::vector<Tensor>& tensors);

  /// How many `DataParallel`s have used it.
  int models = 0;

 private:
  void broadcast(void* bytes, std::int64_t count, int root) const;

  MPI_Comm communicator_ = MPI_COMM_NULL;
  train::Place place_;
};

}  // namespace xgrad::detail
