"""Starts the sides of a comparison, times them in turns, and prints tables."""

import math
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build" / "release"
TORCH = Path(os.environ.get("XGRAD_TORCH_PREFIX", "/nonexistent"))
TORCH_PYTHON = TORCH / "bin" / "python"
JAX_PYTHON = Path(os.environ.get("XGRAD_JAX_PREFIX", "/nonexistent")) / "bin" / "python"
# The sides must agree on the loss of this step.
CHECKED_STEPS = 5
# What holds each library, and those beneath it, to AVX2.
AVX2 = {
    "XGRAD_SIMD": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclass
class OpOptions:
    """What the command line asked of the table of ops."""

    filters: list[str]
    dtypes: list[str]
    layouts: list[str]
    reuse: bool
    verbose: bool


@dataclass
class Options:
    """What the command line asked for."""

    workloads: list[str]
    threads: list[int]
    quick: bool
    alone: bool  # without the peers
    avx2: bool
    chart: Path | None
    programs: Path | None  # a folder of ready programs, to run in place of the build's
    ops: OpOptions


def program(target: str) -> Path:
    """Builds a target of bench/CMakeLists.txt, and gives its path."""
    result = subprocess.run(["cmake", "--build", BUILD, "--target", target], capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stdout + result.stderr)
    return BUILD / "bench" / target


class Side:
    """A process that speaks the protocol of serve.hpp.

    It is stopped between its turns: otherwise its idle threads would spin on, and take cores from the next side.
    """

    def __init__(self, name: str, command: Sequence[str | Path], variables: dict[str, str] | None = None) -> None:
        self.name = name
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | (variables or {})
        )

    def ask(self, command: str) -> str:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(command, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"{self.name} ended with status {self.process.wait()} on '{command}'")
        self.process.send_signal(signal.SIGSTOP)
        return answer.strip()

    def run(self, steps: int) -> tuple[float, float]:
        """The seconds per step, and the last loss."""
        seconds, loss = self.ask(f"run {steps}").split()
        return float(seconds), float(loss)

    def megabytes(self, field: str) -> float:
        """A figure from the kernel's status of the process, such as VmHWM."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    def close(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()


@contextmanager
def start(name: str, options: Options) -> Iterator[list[Side]]:
    """xgrad's side NAME.cpp, then the peers libtorch/NAME.cpp, NAME.py and NAME_jax.py where they exist."""
    ours = options.programs / f"bench_{name}" if options.programs else program(f"bench_{name}")
    if not ours.exists():
        sys.exit(f"there is no program {ours}")
    commands = {"xgrad": [ours]}
    if not options.alone and (BENCH / "libtorch" / f"{name}.cpp").exists():
        commands["LibTorch"] = [program(f"libtorch_{name}")]
    if not options.alone and (BENCH / f"{name}.py").exists():
        commands["PyTorch"] = [TORCH_PYTHON, BENCH / f"{name}.py"]
    if not options.alone and (BENCH / f"{name}_jax.py").exists() and JAX_PYTHON.exists():
        commands["JAX"] = [JAX_PYTHON, BENCH / f"{name}_jax.py"]
    with ExitStack() as stack:
        sides = []
        for label, command in commands.items():
            sides.append(Side(label, command, AVX2 if options.avx2 else {}))
            stack.callback(sides[-1].close)
        yield sides


@dataclass
class Comparison:
    """Each side's median seconds per step, xgrad's first, and the widest relative gap between their losses."""

    seconds: list[float]
    loss_gap: float
    beside: float = math.nan  # the seconds of the other workload that took turns with them

    @property
    def ratio(self) -> float:
        """How many times as fast xgrad is as the fastest peer."""
        return min(self.seconds[1:], default=math.nan) / self.seconds[0]


def compare(
    sides: list[Side],
    workload: str,
    threads: int,
    options: Options,
    turn: float = 0.1,
    beside: tuple[Side, str] | None = None,
    tolerance: float = 1e-3,
) -> Comparison:
    """Times `workload` on all sides, in turns of about `turn` seconds. Their losses must agree.

    `beside` is one more process with a workload of its own, which takes turns with them.
    """
    jobs = [(side, workload) for side in sides] + ([beside] if beside else [])
    for side, load in jobs:
        side.ask(f"threads {threads}")
        side.ask(f"load {load}")
        side.run(2)
    trials, losses = zip(*(side.run(CHECKED_STEPS - 2) for side in sides), strict=True)
    # A wide model learns a tiny batch by heart, and then its loss is 0 or rounding noise.
    gap = (max(losses) - min(losses)) / max(abs(losses[0]), 0.01)
    if not (all(map(math.isfinite, losses)) and gap < tolerance):
        sys.exit(f"the losses of '{workload}' disagree: {losses}")

    # A peer whose step overruns a turn, and that is far behind another peer, cannot decide the ratio. Its trial stands.
    fastest_peer = min(trials[1:], default=math.inf)
    behind = {index for index in range(1, len(sides)) if trials[index] > max(turn, 4 * fastest_peer)}
    # The other sides take the same number of steps, and so see the same numbers.
    pace = statistics.mean(trial for index, trial in enumerate(trials) if index not in behind)
    steps = [math.ceil(turn / pace)] * len(sides)
    steps += [math.ceil(turn / side.run(1)[0]) for side, _ in jobs[len(sides) :]]
    samples: list[list[float]] = [[] for _ in jobs]
    for repeat in range(3 if options.quick else 9):
        for place in range(len(jobs)):
            index = (place + repeat) % len(jobs)
            side = jobs[index][0]
            if index in behind:
                samples[index] = [trials[index]]
                continue
            if steps[index] > 1:
                side.run(math.ceil(steps[index] / 10))  # refills the caches, and wakes the threads
            samples[index].append(side.run(steps[index])[0])
    for side, _ in jobs:
        side.ask("release")
    medians = [statistics.median(times) for times in samples]
    return Comparison(medians[: len(sides)], gap, *medians[len(sides) :])


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    if not math.isfinite(value) or value == 0:
        return "0" if value == 0 else "-"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def times(ratio: float, must: float = 0) -> str:
    """A ratio, marked if it falls short of `must`."""
    if math.isnan(ratio):
        return "-"
    return f"{figure(ratio)}\N{MULTIPLICATION SIGN}" + (" (short)" if ratio < must else "")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: object) -> None:
    """Starts a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
