"""the time of a step of ordinary models, beside PyTorch and JAX"""

import math
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from chart import draw
from harness import BENCH, JAX_PYTHON, Options, compare, figure, row, start, table, times
from workloads import MODELS

# Rounding moves a few of the millions of activations across a kink, and AdamW's first steps magnify that.
TOLERANCES = {"resnet": 5e-3, "mobilenet": 5e-3}


def install_jax() -> None:
    if JAX_PYTHON.exists():
        return
    if not (os.environ.get("CI") or os.environ.get("XGRAD_NO_INSTALL")):
        subprocess.run(["bash", "-c", 'source "$0" && need_environment jax', BENCH.parent / "tools/setup.sh"])
    if not JAX_PYTHON.exists():
        print("- JAX is not installed, so PyTorch is the only peer.")


def is_amd_with_avx512(options: Options) -> bool:
    """More is asked there, as MKL does not use those instructions."""
    processor = Path("/proc/cpuinfo").read_text()
    return "AuthenticAMD" in processor and "avx512f" in processor and not options.avx2


def time_models(names: list[str], threads: int, options: Options) -> list[float]:
    # The processes are new, as JAX's number of threads cannot change.
    with start("models", options) as sides:
        if threads == options.threads[0]:
            for side in sides:
                side.ask(f"threads {threads}")
                print("-", side.ask("info"))
        title = f"Time of a model's step, on {threads} thread{'s' * (threads > 1)}"
        table(title, "Model", *(f"{side.name}, ms" for side in sides), "Ratio", "Floor", "Loss gap")
        ratios = []
        for name in names:
            result = compare(sides, name, threads, options, tolerance=TOLERANCES.get(name, 1e-3))
            ratios.append(result.ratio)
            milliseconds = (figure(seconds * 1e3) for seconds in result.seconds)
            row(name, *milliseconds, times(result.ratio, MODELS[name]), MODELS[name], f"{result.loss_gap:.0e}")
        mean = math.exp(statistics.fmean(map(math.log, ratios)))
        floor = 0 if len(names) < len(MODELS) else 2 if is_amd_with_avx512(options) else 1.5
        row("Geometric mean", *[""] * len(sides), times(mean, floor), floor or "-", "")
    return ratios


def report(options: Options) -> None:
    if not options.alone:
        install_jax()
    names = [name for name in options.workloads if name in MODELS] or list(MODELS)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XGRAD_BENCH_FOLDER"] = folder
        ratios = [time_models(names, threads, options) for threads in options.threads]
    if options.chart:
        by_model = {name: [column[place] for column in ratios] for place, name in enumerate(names)}
        options.chart.write_text(draw(by_model, options.threads, "PyTorch and JAX"))
