"""the same models with their forward and backward passes compiled: time, the first call, memory and growth"""

import math
import os
import statistics
import tempfile
from dataclasses import replace

from harness import Options, compare, figure, row, start, table, times
from table_memory import peak
from table_models import TOLERANCES, install_jax, is_amd_with_avx512
from workloads import COMPILED, MODELS

NAMES = [*MODELS, "ode"]


def time_models(names: list[str], threads: int, options: Options) -> None:
    with start("models", options) as sides, start("models", replace(options, alone=True)) as (plain,):
        first_timed = [side for side in sides if side.name != "PyTorch"]
        columns = [f"{side.name}, ms" for side in sides] + ["Ratio", "Floor", "To plain xgrad"]
        columns += [f"{side.name}'s first call, ms" for side in first_timed]
        table(f"Time of a compiled step, on {threads} thread{'s' * (threads > 1)}", "Model", *columns)
        ratios = []
        for name in names:
            # In their order, as PyTorch writes the weights that JAX loads.
            for side in sides:
                side.ask(f"threads {threads}")
                side.ask(f"load {name} 1")
            firsts = [figure(side.run(1)[0] * 1e3) for side in first_timed]
            tolerance = TOLERANCES.get(name, 1e-3)
            result = compare(sides, f"{name} 1", threads, options, beside=(plain, name), tolerance=tolerance)
            ratios.append(result.ratio)
            floor = COMPILED.get(name, 0)
            milliseconds = (figure(seconds * 1e3) for seconds in result.seconds)
            gain = times(result.beside / result.seconds[0], 1)
            row(name, *milliseconds, times(result.ratio, floor), floor or "-", gain, *firsts)
        mean = math.exp(statistics.fmean(map(math.log, ratios)))
        floor = 0 if names != NAMES else 2.6 if is_amd_with_avx512(options) else 2
        row("Geometric mean", *[""] * len(sides), times(mean, floor), floor or "-", *[""] * (1 + len(first_timed)))


def costs(options: Options) -> None:
    table("Memory and growth, on one thread", "Model", "Peak, MB", "First call, ms", "Later step, ms")
    cases = {"llama, plain": "llama", "llama, compiled": "llama 1"}
    cases |= {f"ode, compiled, {steps:,} steps": f"ode 1 {steps}" for steps in (1000, 10_000)}
    for label, workload in cases.items():
        with start("models", replace(options, alone=True)) as (side,):
            megabytes = peak(side, workload, 1)
            later = side.run(10)[0]
        with start("models", replace(options, alone=True)) as (side,):
            side.ask("threads 1")
            side.ask(f"load {workload}")
            row(label, figure(megabytes), figure(side.run(1)[0] * 1e3), figure(later * 1e3))


def report(options: Options) -> None:
    if not options.alone:
        install_jax()
    names = [name for name in options.workloads if name in NAMES] or NAMES
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XGRAD_BENCH_FOLDER"] = folder
        for threads in options.threads:
            time_models(names, threads, options)
    if "ode" in names:
        costs(options)
