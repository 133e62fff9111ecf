"""PyTorch's side of table_files.py."""

import os
from pathlib import Path

import torch
from serve import Workload, serve


def load(kind: str, sizes: list[int]) -> Workload:
    path = Path(os.environ.get("XGRAD_BENCH_FOLDER", ".")) / "pytorch.pt"
    if kind == "load":
        return Workload(lambda: torch.load(path, weights_only=True)["0"][-1].clone())
    state = {str(i): torch.rand(sizes[1]) for i in range(sizes[0])}

    def save() -> torch.Tensor:
        torch.save(state, path)
        return state["0"][-1]

    return Workload(save)


serve(load)
