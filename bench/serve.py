"""PyTorch's side of the protocol that serve.hpp describes."""

from collections.abc import Callable

import torch
from protocol import Workload, answer_commands

INFO = f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}"


def serve(load: Callable[[str, list[int]], Workload]) -> None:
    def load_from_seed(kind: str, sizes: list[int]) -> Workload:
        torch.manual_seed(0)
        return load(kind, sizes)

    answer_commands(INFO, torch.set_num_threads, load_from_seed)
