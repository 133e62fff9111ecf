"""The protocol that serve.hpp describes, for a side in Python."""

import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Workload(NamedTuple):
    step: Callable[[], Any]
    # From what the last step returned to a tensor of one number, by which the sides are seen to do the same work.
    loss: Callable[[Any], Any] = lambda result: result
    # Waits for the steps to end, where they run in the background.
    wait: Callable[[], object] = lambda: None


def answer_commands(info: str, set_threads: Callable[[int], None], load: Callable[[str, list[int]], Workload]) -> None:
    workload = None
    for line in sys.argv[1:] or sys.stdin:
        answer = ""
        match line.split():
            case ["info"]:
                answer = info
            case ["threads", count]:
                set_threads(int(count))
            case ["load", kind, *sizes]:
                workload = load(kind, [int(size) for size in sizes])
            case ["release"]:
                workload = None
            case ["run", count] if workload:
                start = time.perf_counter()
                for _ in range(int(count)):
                    result = workload.step()
                workload.wait()
                answer = f"{(time.perf_counter() - start) / int(count)} {workload.loss(result).item()}"
            case _:
                sys.exit(f"cannot do {line!r}")
        print(answer, flush=True)
