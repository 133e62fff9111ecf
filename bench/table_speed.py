"""the time of a step of each workload"""

import math
from dataclasses import replace

from chart import draw
from harness import Comparison, Options, compare, figure, row, start, table, times
from workloads import COMPILED, MODELS, WORKLOADS, find


def limit_of(name: str) -> str | None:
    """The workload that shows the machine's limit for this one."""
    if name == "adamw-large":
        return find(name).load.replace("adamw", "stream")
    return None if math.isnan(find(name).flops) else "product 1024"


def share(name: str, result: Comparison) -> str:
    if name == "adamw-large":
        return f"{result.beside / result.seconds[0]:.0%} of memory's rate"
    best = 2 * 1024**3 / result.beside
    return f"{find(name).flops / result.seconds[0] / best:.0%} of {best / 1e9:.0f} GFLOP/s"


def report(options: Options) -> None:
    ratios: dict[str, list[float]] = {}
    with start("steps", options) as sides, start("steps", replace(options, alone=True)) as (gauge,):
        for side in sides:
            print("-", side.ask("info"))

        columns = [f"{side.name}, µs" for side in sides]
        table("Time of a step", "Workload", "Threads", *columns, "Ratio", "Floor", "Of the limit", "Loss gap")
        for name in [name for name in options.workloads if name not in MODELS | COMPILED] or WORKLOADS:
            workload = find(name)
            limit = limit_of(name)
            for threads in options.threads:
                result = compare(sides, workload.load, threads, options, beside=(gauge, limit) if limit else None)
                ratios.setdefault(name, []).append(result.ratio)
                row(
                    name,
                    threads,
                    *(figure(seconds * 1e6) for seconds in result.seconds),
                    times(result.ratio, workload.floor),
                    workload.floor or "-",
                    share(name, result) if limit else "-",
                    f"{result.loss_gap:.0e}",
                )
    if options.chart:
        options.chart.write_text(draw(ratios, options.threads, "LibTorch and PyTorch"))
