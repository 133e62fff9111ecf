#include "api.hpp"
#include "resumed_run.hpp"

TEST_CASE("release 0.1's checkpoints of every optimizer and scheduler go on with the same numbers") {
  for (const auto& [name, rates] : test::optimizers_and_schedules()) {
    CAPTURE(name);
    test::ResumedRun run(name, rates);
    run.checkpoint.load(XGRAD_TEST_DIR "/api/reference/checkpoints_0_1/" + name + ".pt");
    CHECK(test::distance(run.train(0), run.at_the_end) > 1e-8);
    CHECK(test::distance(run.train(6), run.at_the_end) < 1e-12);
  }
}
