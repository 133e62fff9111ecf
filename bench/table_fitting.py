"""the Jacobian of an ODE, SSBroyden on Poisson's equation, and NIST's problems in $XGRAD_NIST beside SciPy"""

import os
import subprocess
from pathlib import Path

from harness import BENCH, Options, figure, program, row, table, times
from nist import digits, read_cases


def scipy_python() -> Path:
    """Installs SciPy's environment if it is missing."""
    script = 'source "$0" && need_environment scipy >&2 && echo "$environments/scipy/bin/python"'
    return Path(subprocess.check_output(["bash", "-c", script, BENCH.parent / "tools/setup.sh"], text=True).strip())


def numbers(command: list[str | Path], given: str = "") -> list[list[float]]:
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    text = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True, env=one_thread).stdout
    return [[float(word) for word in line.split()] for line in text.splitlines()]


def regressions(ours: Path, folder: Path, options: Options) -> None:
    cases = read_cases(folder)
    sides: dict[str, list[str | Path]] = {"xgrad": [ours, "nist"]}
    if not (options.alone or os.environ.get("CI") or os.environ.get("XGRAD_NO_INSTALL")):
        sides |= {
            f"SciPy's `{method}`": [scipy_python(), BENCH / "fitting_scipy.py", method] for method in ("trf", "lm")
        }
    columns = "Parameters to 6 digits", "Standard errors to 4", "Evaluations", "Total ms", "Ratio", "Misses (digits)"
    table(f"NIST's {len(cases)} nonlinear regressions, on 1 thread", "Side", *columns)
    totals = []
    for name, command in sides.items():
        answers = numbers(command, "\n".join(case.line() for case in cases))
        scores = [
            (
                case.name,
                digits(found[: len(case.start)], case.certified),
                digits(found[len(case.start) :], case.deviations),
            )
            for case, (_, _, *found) in zip(cases, answers, strict=True)
        ]
        misses = [f"{case} ({fit:.1f}, {errors:.1f})" for case, fit, errors in scores if fit < 6 or errors < 4]
        totals.append(sum(answer[0] for answer in answers))
        counts = sum(score[1] >= 6 for score in scores), sum(score[2] >= 4 for score in scores)
        evaluations = int(sum(answer[1] for answer in answers))
        row(name, *counts, evaluations, figure(totals[-1] * 1e3), times(totals[-1] / totals[0], 1), ", ".join(misses))


def ode(ours: Path) -> None:
    table("Lotka-Volterra: 1000 RK4 steps, 200 observations, 4 rates, on 1 thread", "Job", "ms", "In compiled steps")
    jobs = [
        "A compiled step: the loss and its gradient",
        "The Jacobian, from a compiled `jvp` for each rate",
        "The Jacobian, from a compiled `jacobian` in forward mode",
        "The same, not compiled",
        "A whole fit by `least_squares`",
    ]
    (seconds,) = numbers([ours, "ode"])
    for job, each in zip(jobs, seconds, strict=True):
        row(job, figure(each * 1e3), figure(each / seconds[0]))


def report(options: Options) -> None:
    ours = options.programs / "bench_fitting" if options.programs else program("bench_fitting")
    if folder := os.environ.get("XGRAD_NIST"):
        regressions(ours, Path(folder), options)
    else:
        print("\nXGRAD_NIST names no folder with NIST's .dat files, so those problems are left out.")
    ode(ours)
    table("Poisson's equation after 3000 iterations of SSBroyden", "Seed", "Relative error", "Seconds")
    for seed in range(1 if options.quick else 3):
        ((error, seconds),) = numbers([ours, "poisson", str(seed)])
        row(seed, f"{error:.1e}", figure(seconds))
