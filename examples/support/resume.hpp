#pragma once

#include <xgrad/train/checkpoint.hpp>

#include "flags.hpp"

namespace example {

/// Lets a long example save on Ctrl-C, and go on later with `--resume`.
///
///     example::Resume resume(flags, "run.pt");
///     flags.parse(argc, argv);
///     resume.start({{"model", model}, {"optimizer", opt}, {"loader", loader}});
///     ...
///     if (resume.interrupted()) return resume.save_and_stop();  // after each step
class Resume {
 public:
  /// Adds `--checkpoint FILE` and `--resume` to the flags.
  Resume(Flags& flags, std::string default_path);

  /// Loads the checkpoint if `--resume` was given, and starts to listen for Ctrl-C and SIGTERM.
  void start(xgrad::train::Checkpoint checkpoint);
  /// Whether the run has been asked to stop. A second Ctrl-C ends it at once.
  bool interrupted() const;
  /// Saves, says how to go on, and returns the exit status.
  int save_and_stop() const;

 private:
  std::string path_;
  bool resume_ = false;
  xgrad::train::Checkpoint checkpoint_;
};

}  // namespace example
