// Built against release 0.1, and run in checkpoints_0_1/, this wrote the files there. They are never written again.

#include "../resumed_run.hpp"

int main() {
  for (const auto& [name, rates] : test::optimizers_and_schedules()) {
    xgrad::manual_seed(0);
    const xgrad::Tensor at_the_end = test::ResumedRun(name, rates).train(10);
    xgrad::manual_seed(0);
    test::ResumedRun run(name, rates);
    run.train(4);
    run.at_the_end = at_the_end;
    run.checkpoint.save(name + ".pt");
  }
}
