"""PyTorch's side of table_files.py."""

import os
from pathlib import Path

import torch
from protocol import Workload
from serve import serve


def load(kind: str, sizes: list[int]) -> Workload:
    path = Path(os.environ.get("XGRAD_BENCH_FOLDER", ".")) / "pytorch.pt"
    if kind == "load":
        return Workload(lambda: torch.load(path, weights_only=True), lambda state: state["0"][-1])
    state = {str(i): torch.rand(sizes[1]) for i in range(sizes[0])}

    def save() -> torch.Tensor:
        torch.save(state, path)
        return state["0"][-1]

    def save_durably() -> torch.Tensor:
        partial = path.with_suffix(".partial")
        torch.save(state, partial)
        with partial.open("rb") as file:
            os.fsync(file)
        partial.rename(path)
        return state["0"][-1]

    return Workload(save if kind == "save" else save_durably)


serve(load)
