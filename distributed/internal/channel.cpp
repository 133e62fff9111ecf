#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <sstream>
#include <xgrad/distributed/internal/channel.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/platform.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::detail {
namespace {

/// MPI counts in `int`, so longer data goes in pieces.
constexpr std::int64_t longest_message = std::int64_t{1} << 27;

// The accounts of a rank that leaves.
constexpr const char* has_failed = "failed with an exception";
constexpr const char* has_ended = "reached the end of its World";

/// MPI can start only once in a process, so it runs until the exit.
struct Session {
  bool started_here = false;
  bool failed = false;
  Channel* open = nullptr;
};
constinit Session session;

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("World: {} failed: {}", call, text.data());
}

bool has_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

/// By now the program has printed the cause of a failure, so the other ranks can be stopped.
void end_session() {
  if (has_finalized()) return;
  if (session.open != nullptr) session.open->close(/*failing=*/false);
  if (!session.failed) {
    MPI_Finalize();
    return;
  }
  std::cout.flush();
  std::fflush(nullptr);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/// FNV-1a, which unlike `std::hash` is the same in every build.
std::uint64_t digest(const std::string& text) {
  std::uint64_t hash = 14695981039346656037U;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 1099511628211U;
  return hash;
}

[[noreturn]] void fail_on_difference(const std::vector<std::string>& accounts) {
  const auto other = std::ranges::find_if(accounts, [&](const std::string& text) { return text != accounts[0]; });
  std::istringstream first(accounts[0]);
  std::istringstream second(*other);
  std::string a;
  std::string b;
  while (a == b && (first || second)) {
    if (!std::getline(first, a)) a = "nothing more";
    if (!std::getline(second, b)) b = "nothing more";
  }
  fail("World: the ranks disagree: rank 0 has {}, but rank {} has {}", a, other - accounts.begin(), b);
}

}  // namespace

Channel::Channel() {
  if (session.open != nullptr) fail("World: there is one already");
  if (session.failed) fail("World: an earlier one has failed");
  if (has_finalized()) fail("World: MPI has been finalized");
  int running = 0;
  MPI_Initialized(&running);
  if (running == 0) {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
    session.started_here = true;
    std::atexit(end_session);
  }
  check(MPI_Comm_dup(MPI_COMM_WORLD, &communicator_), "MPI_Comm_dup");
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(communicator_, &place_.rank);
  MPI_Comm_size(communicator_, &place_.size);
  session.open = this;
}

void Channel::close(bool failing) noexcept {
  if (!is_open()) return;
  session.open = nullptr;
  if (failing && session.started_here && place_.size > 1) {
    session.failed = true;
  } else if (!session.failed && !has_finalized()) {
    // A program that runs MPI itself decides how the job ends; the other ranks learn of a failure at their next call.
    try {
      agree(failing ? has_failed : has_ended);
      MPI_Comm_free(&communicator_);
    } catch (const std::exception& error) {
      warn(error.what());
      session.failed = true;
    }
  }
  communicator_ = MPI_COMM_NULL;
}

int Channel::count_neighbours() const {
  const CpuSet mine = allowed_cpus();
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine), "MPI_Comm_split_type");
  int count = 0;
  MPI_Comm_size(machine, &count);
  std::vector<CpuSet> all(count);
  check(MPI_Allgather(&mine, sizeof(CpuSet), MPI_BYTE, all.data(), sizeof(CpuSet), MPI_BYTE, machine), "MPI_Allgather");
  MPI_Comm_free(&machine);
  return static_cast<int>(std::ranges::count_if(all, [&](const CpuSet& other) { return (mine & other).any(); }));
}

void Channel::agree(const std::string& account) const {
  if (!is_open() || has_finalized())
    fail("World: it has ended, but this rank has {}", account.substr(0, account.find('\n')));
  if (session.failed) fail("World: another rank has left it");
  // The two maxima mirror each other only if all digests are equal.
  const auto hash = static_cast<std::int64_t>(digest(account));
  std::array<std::int64_t, 2> extremes{hash, ~hash};
  check(MPI_Allreduce(MPI_IN_PLACE, extremes.data(), 2, MPI_INT64_T, MPI_MAX, communicator_), "MPI_Allreduce");
  if (extremes[0] == ~extremes[1]) return;
  const std::vector<std::string> accounts = all_gather(account);
  // A rank that has left answers no further call.
  session.failed = std::ranges::count(accounts, has_failed) + std::ranges::count(accounts, has_ended) > 0;
  fail_on_difference(accounts);
}

std::vector<std::string> Channel::all_gather(const std::string& bytes) const {
  const std::int64_t length = std::ssize(bytes);
  std::vector<std::int64_t> lengths(place_.size);
  check(MPI_Allgather(&length, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, communicator_), "MPI_Allgather");
  std::vector<std::string> all;
  for (int rank = 0; rank < place_.size; ++rank) {
    all.push_back(rank == place_.rank ? bytes : std::string(lengths[rank], '\0'));
    broadcast(all.back().data(), lengths[rank], rank);
  }
  return all;
}

void Channel::all_reduce(const Array& values, distributed::ReduceOp op) const {
  replay::refuse_if_recording("a collective", "talks to other processes", "call it after the function");
  using distributed::ReduceOp;
  MPI_Datatype type = values.dtype == float32 ? MPI_FLOAT : values.dtype == float64 ? MPI_DOUBLE : MPI_INT64_T;
  MPI_Op combine = op == ReduceOp::min ? MPI_MIN : op == ReduceOp::max ? MPI_MAX : MPI_SUM;
  for (std::int64_t done = 0; done < values.numel; done += longest_message) {
    const auto count = static_cast<int>(std::min(longest_message, values.numel - done));
    std::byte* piece = values.data + done * element_size(values.dtype);
    check(MPI_Allreduce(MPI_IN_PLACE, piece, count, type, combine, communicator_), "MPI_Allreduce");
  }
}

void Channel::broadcast(void* bytes, std::int64_t count, int root) const {
  replay::refuse_if_recording("a collective", "talks to other processes", "call it after the function");
  for (std::int64_t done = 0; done < count; done += longest_message) {
    const auto length = static_cast<int>(std::min(longest_message, count - done));
    check(MPI_Bcast(static_cast<std::byte*>(bytes) + done, length, MPI_BYTE, root, communicator_), "MPI_Bcast");
  }
}

void Channel::make_room(Array& room, const std::vector<Tensor>& tensors) {
  std::int64_t total = 0;
  std::int64_t largest = 0;
  for (const Tensor& x : tensors) {
    total += x.numel() * element_size(x.dtype());
    largest = std::max(largest, x.numel() * element_size(x.dtype()));
  }
  const std::int64_t bytes = std::min(total, bucket_bytes + largest);
  if (!room.storage || room.numel < bytes) room = Array({bytes}, uint8);
}

void Channel::broadcast(const std::vector<Tensor>& tensors, int root, Array room) const {
  make_room(room, tensors);
  for (std::size_t first = 0, last = 0; first < tensors.size(); first = last) {
    const DType dtype = tensors[first].dtype();
    std::int64_t numel = 0;
    while (last < tensors.size() && tensors[last].dtype() == dtype && numel * element_size(dtype) < bucket_bytes) {
      numel += tensors[last++].numel();
    }
    room.dtype = dtype;
    const auto own = std::span(tensors).subspan(first, last - first);
    using optim::detail::for_each_part;
    if (place_.rank == root && place_.size > 1)
      for_each_part(room, own, [&](std::size_t i, const Array& part) { copy(part, array(own[i])); });
    broadcast(room.data, numel * element_size(dtype), root);
    // The root counts the write too, so that a stale graph is an error on every rank or on none.
    for_each_part(room, own, [&](std::size_t i, const Array& part) {
      const Output target(array(own[i]));
      if (place_.rank != root) copy(target, part);
    });
  }
}

}  // namespace xgrad::detail
