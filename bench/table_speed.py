"""the time of a step of each workload"""

import math
from functools import cache

from chart import draw
from harness import Options, compare, figure, row, start, table, times
from workloads import WORKLOADS, find


def report(options: Options) -> None:
    ratios: dict[str, list[float]] = {}
    with start("steps", options) as sides:
        for side in sides:
            print("-", side.ask("info"))

        @cache
        def limit(workload: str, threads: int) -> float:
            return compare(sides[:1], workload, threads, options, turn=0.01).seconds[0]

        def share(name: str, threads: int, seconds: float) -> str:
            workload = find(name)
            if name == "adamw-large":
                return f"{limit(workload.load.replace('adamw', 'stream'), threads) / seconds:.0%} of memory's rate"
            if math.isnan(workload.flops):
                return "-"
            best = 2 * 1024**3 / limit("product 1024", threads)
            return f"{workload.flops / seconds / best:.0%} of {best / 1e9:.0f} GFLOP/s"

        columns = [f"{side.name}, µs" for side in sides]
        table("Time of a step", "Workload", "Threads", *columns, "Ratio", "Must", "Aim", "Of the limit", "Loss gap")
        for name in options.workloads or WORKLOADS:
            workload = find(name)
            for threads in options.threads:
                result = compare(sides, workload.load, threads, options)
                ratios.setdefault(name, []).append(result.ratio)
                row(
                    name,
                    threads,
                    *(figure(seconds * 1e6) for seconds in result.seconds),
                    times(result.ratio, workload.must),
                    *(f"{goal:g}" if goal > 0 else "-" for goal in (workload.must, workload.aim)),
                    share(name, threads, result.seconds[0]),
                    f"{result.loss_gap:.0e}",
                )
    if options.chart:
        options.chart.write_text(draw(ratios, options.threads))
