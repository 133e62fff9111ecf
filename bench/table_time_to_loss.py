"""the CPU time in which each optimizer reaches a target loss, after the same search for all (8 minutes)

A run warms up over 5% of its steps and then follows a cosine to 0, without weight decay. It reaches the target if its
loss on held-out data ends at or below it. On seed 0, the search doubles the run's length until it does, and at each
length doubles or halves the rate while that helps. At that rate it then finds each seed's shortest such run, among
lengths that are 19% apart. The rest are first compared at a quarter of AdamW's length, and the best one is searched.
"""

import math
import statistics
from dataclasses import dataclass, field

from harness import Options, Side, figure, row, start, table, times

SEEDS = (0, 1, 2)
# A search ends without a result at runs that take this many times as long as AdamW's.
PATIENCE = 8


@dataclass(frozen=True)
class Method:
    label: str
    optimizer: str
    first_rate: float = 4e-3
    settings: str = ""


@dataclass(frozen=True)
class Problem:
    name: str
    title: str
    target: float
    first_steps: int
    more_methods: tuple[Method, ...] = ()


# Only Fashion-MNIST has a dimension that this leaves out.
NARROW_SOAP = Method("SOAP, max_precond_dim 256", "SOAP", settings="max_precond_dim 256")
PROBLEMS = [
    Problem("regression", "A smooth regression", 1e-5, 128),
    Problem("fashion", "Fashion-MNIST", 0.38, 128, (NARROW_SOAP,)),
    Problem("gpt", "A character GPT", 2.45, 64),
]
ADAMW = Method("AdamW", "AdamW")
MATRIX_METHODS = [Method(name, name) for name in ("Muon", "SOAP", "Shampoo")]
REST = [
    *(Method(name, name) for name in ("Adan", "ADOPT", "MADGRAD", "MARS", "LAMB", "Lion")),
    Method("AdamW with caution", "AdamW", settings="caution 1"),
    Method("NorMuon", "Muon", settings="normuon 1"),
    Method("SGD with momentum", "SGD", 0.128, "momentum 0.9"),
]


@dataclass(frozen=True, order=True)
class Run:
    loss: float
    seconds: float
    steps: int
    rate: float


@dataclass
class Search:
    """The runs of one method on one problem. A length is given as a level: four levels double it."""

    side: Side
    problem: Problem
    method: Method
    runs: dict[tuple[int, float, int], Run] = field(default_factory=dict)

    def run(self, level: int, rate: float, seed: int = 0) -> Run:
        if (level, rate, seed) not in self.runs:
            steps = round(self.problem.first_steps * 2 ** (level / 4))
            command = f"{self.problem.name} {self.method.optimizer} {steps} {seed} lr {rate} {self.method.settings}"
            seconds, loss = map(float, self.side.ask(command).split())
            self.runs[level, rate, seed] = Run(loss if math.isfinite(loss) else math.inf, seconds, steps, rate)
        return self.runs[level, rate, seed]

    def tuned(self, level: int, rate: float) -> Run:
        """The run at the nearest rate that is better than its half and its double."""
        for factor in (0.5, 2):
            while self.run(level, rate * factor).loss < self.run(level, rate).loss:
                rate *= factor
        return self.run(level, rate)

    def shortest(self, level: int, rate: float, seed: int) -> int | None:
        """The level, near this one, at which a run begins to reach the target."""
        for enough in range(level, level + 5):
            if self.run(enough, rate, seed).loss <= self.problem.target:
                while self.run(enough - 1, rate, seed).loss <= self.problem.target:
                    enough -= 1
                return enough
        return None

    def to_target(self, most_seconds: float = math.inf) -> list[Run]:
        """The shortest run of each seed, or none if any seed has none."""
        level, best = 0, self.tuned(0, self.method.first_rate)
        while best.loss > self.problem.target:
            if 2 * best.seconds > most_seconds or level >= 32:
                return []
            level += 4
            best = self.tuned(level, best.rate)
        level -= 2
        runs = []
        for seed in SEEDS:
            found = self.shortest(level, best.rate, seed)
            if found is None:
                return []
            level = found
            runs.append(self.run(level, best.rate, seed))
        return runs


def median_seconds(runs: list[Run]) -> float:
    return statistics.median(run.seconds for run in runs) if runs else math.inf


def show(label: str, runs: list[Run], baseline: list[Run]) -> None:
    if not runs:
        row(label, "-", "-", "not reached", "-", "-")
        return
    seconds = sorted(run.seconds for run in runs)
    steps = statistics.median(run.steps for run in runs)
    spread = f"{figure(seconds[0])} to {figure(seconds[-1])}"
    speed = times(median_seconds(baseline) / median_seconds(runs))
    row(label, f"{runs[0].rate:g}", f"{steps:,}", figure(median_seconds(runs)), spread, speed)


def report(options: Options) -> None:
    with start("time_to_loss", options) as (side,):
        for problem in PROBLEMS:
            title = f"{problem.title}, to a held-out loss of {problem.target:g} on 1 thread"
            table(title, "Optimizer", "Rate", "Steps", "Seconds", "Over the seeds", "Speed beside AdamW")
            baseline = Search(side, problem, ADAMW).to_target()
            show(ADAMW.label, baseline, baseline)
            if not baseline:
                continue
            quarter = round(4 * math.log2(baseline[0].steps / problem.first_steps)) - 8
            rest = [Search(side, problem, method) for method in REST]
            best_of_rest = min(rest, key=lambda search: search.tuned(quarter, search.method.first_rate))
            searches = [Search(side, problem, method) for method in [*MATRIX_METHODS, *problem.more_methods]]
            for search in [*searches, best_of_rest]:
                label = search.method.label + " (best of the rest)" * (search is best_of_rest)
                show(label, search.to_target(PATIENCE * median_seconds(baseline)), baseline)
