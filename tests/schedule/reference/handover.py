"""Writes handover.json: PyTorch's rates where one scheduler takes over from another, or from a saved optimizer."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.optim import lr_scheduler as s

SCHEDULES: dict[str, Callable[..., Any]] = {
    "Cosine": lambda o, **k: s.CosineAnnealingLR(o, 10, **k),
    "Cosine with a floor": lambda o, **k: s.CosineAnnealingLR(o, 4, 1e-5, **k),
    "Exponential": lambda o, **k: s.ExponentialLR(o, 0.9, **k),
    "Lambda": lambda o, **k: s.LambdaLR(o, lambda step: 1 / (1 + step), **k),
    "WarmRestarts": lambda o, **k: s.CosineAnnealingWarmRestarts(o, 3, 1, 1e-5, **k),
    "OneCycle": lambda o, **k: s.OneCycleLR(o, 1e-2, 20, **k),
}


def sgd() -> Any:
    return torch.optim.SGD([torch.zeros(1)], 1e-3)


def rates(optimizer: Any, scheduler: Any, count: int) -> list[float]:
    found = []
    for _ in range(count):
        optimizer.step()
        scheduler.step()
        found.append(float(f"{optimizer.param_groups[0]['lr']:.13g}"))
    return found


def after_warmup(make: Callable[..., Any]) -> list[float]:
    optimizer = sgd()
    warmup = s.LinearLR(optimizer, 0.001, total_iters=3)
    scheduler = make(optimizer)
    rates(optimizer, warmup, 3)
    return rates(optimizer, scheduler, 4)


def resumed(make: Callable[..., Any]) -> dict[str, Any]:
    first = sgd()
    rates(first, make(first), 5)
    case = {"param_groups": first.state_dict()["param_groups"]}
    for last_epoch in (4, 5):
        optimizer = sgd()
        optimizer.load_state_dict(first.state_dict())
        scheduler = make(optimizer, last_epoch=last_epoch)
        case[str(last_epoch)] = [optimizer.param_groups[0]["lr"], *rates(optimizer, scheduler, 4)]
    return case


if __name__ == "__main__":
    entries: dict[str, Any] = {"source": f"PyTorch {torch.__version__}"}
    entries |= {f"{name} after a warm-up": after_warmup(make) for name, make in SCHEDULES.items()}
    entries |= {f"{name} resumed": resumed(make) for name, make in SCHEDULES.items() if "floor" not in name}
    lines = ",\n".join(f'"{name}": {json.dumps(value, separators=(",", ":"))}' for name, value in entries.items())
    Path(__file__).with_name("handover.json").write_text(f"{{\n{lines}\n}}\n")
