"""The command line of ./dev bench. Each table_NAME.py here is a table, with a function report(options)."""

import argparse
import importlib
import os
import platform
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

from harness import BENCH, TORCH_PYTHON, OpOptions, Options
from table_ops import DTYPES, LAYOUTS
from workloads import COMPILED, MODELS, WORKLOADS


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def main() -> None:
    modules = sorted(path.stem for path in BENCH.glob("table_*.py"))
    tables = {module.removeprefix("table_"): importlib.import_module(module) for module in modules}
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Times xgrad beside LibTorch, PyTorch and JAX, and prints Markdown.",
        epilog="tables:\n"
        + "".join(f"  {name:18}{(module.__doc__ or '').splitlines()[0]}\n" for name, module in tables.items())
        + f"\nmodels:\n  {' '.join(MODELS)}\n"
        + f"\nworkloads:\n  {' '.join(WORKLOADS)}\n  or resized: mlp:BATCH,WIDTH,WIDTH..., cnn:BATCH, gpt:BATCH",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="tables, models or workloads (default: models speed weight)"
    )
    parser.add_argument("--threads", type=int, action="append", metavar="N", help="may be repeated (default: 1 and 2)")
    parser.add_argument("--quick", action="store_true", help="3 repeats, not 9")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the ratios of models, or else of speed")
    parser.add_argument("--programs", type=Path, metavar="FOLDER", help="run its bench_* programs, and build none")
    group = parser.add_argument_group("ops [FILTER...]", "Only the rows whose name holds a FILTER, if any is given.")
    group.add_argument("--dtype", choices=DTYPES, action="append", help="may be repeated (default: all)")
    group.add_argument("--layout", choices=LAYOUTS, action="append", help="may be repeated (default: all)")
    group.add_argument("--reuse", action="store_true", help="take PyTorch's times from earlier runs; for tuning only")
    group.add_argument("--verbose", action="store_true", help="list every case, and the command that runs it alone")
    arguments = parser.parse_intermixed_args()

    names = arguments.names or ["models", "speed", "weight"]
    filters = [name for name in names[names.index("ops") :] if name not in tables] if "ops" in names else []
    names = [name for name in names if name not in filters]
    workloads = [name for name in names if name not in tables]
    for name in workloads:
        if name not in {*MODELS, *COMPILED, *WORKLOADS} and ":" not in name:
            parser.error(f"'{name}' is none of: {', '.join([*tables, *MODELS, *WORKLOADS])}")
    threads = arguments.threads or [1, 2]
    if min(threads) < 1:
        parser.error("--threads must be at least 1")
    alone = arguments.alone or not TORCH_PYTHON.exists()
    if alone and not arguments.alone:
        print("LibTorch and PyTorch are not installed, so there are no ratios. ./dev python installs both.\n")
    if alone and arguments.chart:
        parser.error("--chart needs the peers")

    # These would hold OpenBLAS to older kernels than the processor has.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that no stopped side is left behind

    print("-", processor())
    ops = OpOptions(filters, arguments.dtype or DTYPES, arguments.layout or LAYOUTS, arguments.reuse, arguments.verbose)
    options = Options(
        workloads, threads, arguments.quick, alone, arguments.avx2, arguments.chart, arguments.programs, ops
    )
    homes = dict.fromkeys(COMPILED, "compiled") | dict.fromkeys(MODELS, "compiled" if "compiled" in names else "models")
    chosen = [name if name in tables else homes.get(name, "speed") for name in names]
    for name in dict.fromkeys(chosen):
        tables[name].report(replace(options, chart=None) if name == "speed" and "models" in chosen else options)


if __name__ == "__main__":
    main()
