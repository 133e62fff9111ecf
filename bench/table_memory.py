"""peak memory, at ten times the batch too, and memory over a long run with changing shapes"""

import statistics
from dataclasses import replace

from harness import Options, Side, figure, row, start, table, times


def peak_and_time(side: Side, workload: str, threads: int) -> tuple[float, float]:
    """The megabytes that a fresh process grows by, not counting pages of its code, and the seconds per step."""
    side.ask(f"threads {threads}")
    idle = side.megabytes("RssAnon")
    side.ask(f"load {workload}")
    seconds = statistics.median(side.run(1)[0] for _ in range(7))
    return side.megabytes("VmHWM") - side.megabytes("RssFile") - idle, seconds


def peaks(options: Options, threads: int) -> None:
    peers = [] if options.alone else ["LibTorch, MB"]
    table("Peak memory above the idle process", "Workload", "Batch", "xgrad, MB", *peers, "xgrad's step, ms", "Growth")
    for kind, base in [("cnn", 64), ("gpt", 16)]:
        ours = []
        for batch in (base, 10 * base):
            with start("steps", options) as sides:
                for side in sides:
                    side.ask("info")  # waits until it has started
                results = [peak_and_time(side, f"{kind} {batch}", threads) for side in sides[:2]]
            ours.append(results[0])
            memory, time = (last / first for first, last in zip(ours[0], ours[-1], strict=True))
            growth = f"memory {times(memory)}, time {times(time)}" if batch > base else "-"
            row(kind, batch, *(figure(peak) for peak, _ in results), figure(ours[-1][1] * 1e3), growth)


def long_run(options: Options, threads: int) -> None:
    stride = 2_000 if options.quick else 20_000
    marks = [f"{stride * turn:,} steps" for turn in range(1, 6)]
    table("Memory above the idle process, with a new batch size at every step", "After", *marks, "`empty_cache()`")
    with start("steps", replace(options, alone=True)) as (side,):
        side.ask(f"threads {threads}")
        idle = side.megabytes("RssAnon")
        side.ask("load varying 1024 16 48 10")
        sizes = []
        for command in [f"run {stride}"] * len(marks) + ["release"]:
            side.ask(command)
            sizes.append(side.megabytes("RssAnon") - idle)
        row("MB", *map(figure, sizes))


def report(options: Options) -> None:
    peaks(options, options.threads[-1])
    long_run(options, options.threads[-1])
