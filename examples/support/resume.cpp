#include "resume.hpp"

#include <csignal>
#include <iostream>

namespace example {
namespace {

volatile std::sig_atomic_t received = 0;

void note_signal(int signal) {
  received = signal;
  std::signal(SIGINT, SIG_DFL);
}

}  // namespace

Resume::Resume(Flags& flags, std::string default_path) : path_(std::move(default_path)) {
  flags.add("--checkpoint", &path_, "Where Ctrl-C saves the run");
  flags.add("--resume", &resume_, "Go on from the checkpoint");
}

void Resume::start(xgrad::train::Checkpoint checkpoint) {
  checkpoint_ = std::move(checkpoint);
  if (resume_) checkpoint_.load(path_);
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
}

bool Resume::interrupted() const { return received != 0; }

int Resume::save_and_stop() const {
  checkpoint_.save(path_);
  std::cerr << "\nsaved " << path_ << "; go on with the same flags and --resume\n";
  return 128 + received;
}

}  // namespace example
