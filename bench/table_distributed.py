"""gpt on 1 and 2 ranks of one thread, beside PyTorch's DistributedDataParallel on Gloo."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from harness import BENCH, TORCH_PYTHON, Options, program

STEPS = "20"


def report(options: Options) -> None:
    ours = program("bench_distributed")
    mpirun = ["mpirun", "--oversubscribe", *(["--allow-run-as-root"] if os.geteuid() == 0 else []), "-n"]
    commands: dict[tuple[str, int], list[str | Path]] = {}
    for ranks in (1, 2):
        commands["xgrad", ranks] = [*mpirun, str(ranks), ours, STEPS]
        commands["xgrad, sharded", ranks] = [*mpirun, str(ranks), ours, STEPS, "sharded"]
        if not options.alone:
            commands["PyTorch", ranks] = [TORCH_PYTHON, BENCH / "distributed.py", STEPS, str(ranks)]

    runs: dict[tuple[str, int], list[list[float]]] = {key: [] for key in commands}
    for _ in range(3 if options.quick else 9):
        for key, command in commands.items():
            runs[key].append([float(word) for word in subprocess.check_output(command, text=True).split()])
    medians = {key: [statistics.median(column) for column in zip(*rows, strict=True)] for key, rows in runs.items()}

    print(
        "\n| | Samples/s, 1 rank | 2 ranks | Ratio | State on a rank, 1 rank, MB | 2 ranks |\n|---|--:|--:|--:|--:|--:|"
    )
    for name in dict.fromkeys(name for name, _ in commands):
        (alone, whole, _), (together, share, loss) = medians[name, 1], medians[name, 2]
        if abs(loss / medians["xgrad", 2][2] - 1) > 1e-3:
            sys.exit(f"the losses disagree: {name} has {loss}, and xgrad {medians['xgrad', 2][2]}")
        rates = f"{alone:.0f} | {together:.0f} | {together / alone:.2f}"
        print(f"| {name} | {rates} | {whole / 1e6:.2f} | {share / 1e6:.2f} |")
