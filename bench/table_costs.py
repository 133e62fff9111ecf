"""jobs that could cost more than they need: beside a peer, or at one size and at ten times that"""

import math
import statistics
from dataclasses import replace

from harness import Options, compare, figure, row, start, table, times

FLOOR = 0.85
BESIDE_PYTORCH = {
    "A bfloat16 `Linear(896, 32000)` on one row": "linear-bfloat16",
    "The same in float32": "linear-float32",
    "Depthwise 5x5 on 16x64x28x28, forward and backward": "conv 16 64 28 5 64",
    "Depthwise 7x7 on 16x96x14x14, forward and backward": "conv 16 96 14 7 96",
    "3x3 on 32x512x1x1, forward and backward": "conv 32 512 1 3 1",
    "Depthwise 3x3 on 32x512x1x1, forward and backward": "conv 32 512 1 3 512",
}
# The program, the kind of workload, and n.
GROWING = {
    "`x + x` on n uint8": ("costs", "add-uint8", 10_000_000),
    "An int64 `matmul` of n x 256 by 256 x 256": ("costs", "matmul-int64", 100),
    "`sum` of n bfloat16": ("costs", "sum-bfloat16", 5_000_000),
    "Backward through n views, each `rest = rest[1:]`": ("costs", "views", 10_000),
    "`buffer[index_tensor] = row`, n times, and backward": ("costs", "write-rows", 300),
    "The first forward of a `Sequential` of n layers": ("costs", "first-forward", 500),
    "n calls of `register_parameter`": ("costs", "register", 2000),
    "n calls of `add_param_group` under a `Scheduler`": ("costs", "groups", 500),
    "A step of cnn on a batch of n": ("steps", "cnn", 64),
    "A step of gpt on a batch of n": ("steps", "gpt", 16),
}


def measure(program: str, workload: str, threads: int, options: Options, steps: int = 1) -> tuple[float, float]:
    """In a new process: the median seconds of a step, and the peak megabytes above idle, with the inputs."""
    with start(program, replace(options, alone=True)) as (side,):
        side.ask(f"threads {threads}")
        idle = side.megabytes("RssAnon")
        side.ask(f"load {workload}")
        side.run(1)
        seconds = []
        for _ in range(3 if options.quick else 9):
            if workload.startswith("first-forward"):
                side.ask(f"load {workload}")
            seconds.append(side.run(steps)[0])
        return statistics.median(seconds), max(0, side.megabytes("VmHWM") - side.megabytes("RssFile") - idle)


def beside_peers(options: Options) -> None:
    table("Costs beside PyTorch", "Case", "Threads", "xgrad, ms", "Peer, ms", "Ratio")
    with start("costs", options) as sides, start("costs", replace(options, alone=True)) as (twin,):
        for label, workload in BESIDE_PYTORCH.items():
            for threads in options.threads:
                result = compare(sides, workload, threads, options, turn=0.05, tolerance=5e-3)
                ours, theirs = [*result.seconds, math.nan][:2]
                row(label, threads, figure(ours * 1e3), figure(theirs * 1e3), times(result.ratio, FLOOR))
        result = compare(sides[:1], "from-xtensor 1000", 1, options, turn=0.05, beside=(twin, "assign-xtensor 1000"))
        label, ours, theirs = "`from_xtensor`, beside xtensor's own assignment", result.seconds[0], result.beside
        row(label, 1, figure(ours * 1e3), figure(theirs * 1e3), times(theirs / ours, FLOOR))


def graphs(options: Options) -> None:
    table("Forward and backward of a graph of scalar ops", "Ops", "µs for each", "Peak MB", "Bytes for each")
    for ops in (100, 10_000, 100_000, 1_000_000):
        seconds, megabytes = measure("costs", f"graph {ops}", 1, options, steps=max(1, 100_000 // ops))
        # A short graph is lost among the first pages that the process touches.
        each = megabytes * 1e6 / ops if ops >= 10_000 else math.nan
        row(f"{ops:,}", figure(seconds * 1e6 / ops), figure(megabytes), figure(each))


def growth(options: Options, threads: int) -> None:
    title = f"Costs at n and at 10n, on {threads} thread{'s' * (threads > 1)}"
    table(title, "Case", "n", "ms at n", "At 10n", "Growth", "Peak MB at n", "At 10n")
    for label, (program, kind, n) in GROWING.items():
        (small, before), (large, after) = (measure(program, f"{kind} {size}", threads, options) for size in (n, 10 * n))
        row(
            label,
            f"{n:,}",
            figure(small * 1e3),
            figure(large * 1e3),
            times(large / small),
            *map(figure, (before, after)),
        )


def report(options: Options) -> None:
    beside_peers(options)
    graphs(options)
    growth(options, options.threads[0])
