"""PyTorch's side of the protocol that serve.hpp describes."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import torch


class Workload(NamedTuple):
    step: Callable[[], torch.Tensor | None]
    # From what the last step returned to a number by which the sides are seen to do the same work.
    loss: Callable[[torch.Tensor], torch.Tensor] = lambda result: result


def serve(load: Callable[[str, list[int]], Workload]) -> None:
    workload = None
    for line in sys.argv[1:] or sys.stdin:
        answer = ""
        match line.split():
            case ["info"]:
                answer = f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}"
            case ["threads", count]:
                torch.set_num_threads(int(count))
            case ["load", kind, *sizes]:
                torch.manual_seed(0)
                workload = load(kind, [int(size) for size in sizes])
            case ["release"]:
                workload = None
            case ["run", count] if workload:
                start = time.perf_counter()
                for _ in range(int(count)):
                    result = workload.step()
                answer = f"{(time.perf_counter() - start) / int(count)} {workload.loss(result).item()}"
            case _:
                sys.exit(f"cannot do {line!r}")
        print(answer, flush=True)
