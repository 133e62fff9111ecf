"""Writes schedules.json: PyTorch's rates and momenta, for SGD with groups at 0.5 and 0.125."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.optim import lr_scheduler as s

STEPS = 24
METRICS = [5, 4, 4, 3.9999, 4.1, 4, 3, 3.2, 3.1, 2.95, 3.3, 3.4, 3.5, 6, 5.9, 5.8, 2, 2, 2, 2, 2, 2, 2, 2]
cyclic = partial(s.CyclicLR, base_lr=[0.1, 0.025], max_lr=[1, 0.25], step_size_up=4)
one_cycle = partial(s.OneCycleLR, max_lr=[2, 0.5], total_steps=STEPS)

CASES: dict[str, Callable[[Any], Any]] = {
    "LambdaLR": lambda o: s.LambdaLR(o, lambda step: 1 / (1 + step)),
    "MultiplicativeLR": lambda o: s.MultiplicativeLR(o, lambda step: 1 - 0.01 * step),
    "StepLR": lambda o: s.StepLR(o, 7),
    "MultiStepLR": lambda o: s.MultiStepLR(o, [9, 0, 4, 9], 0.7),
    "ConstantLR": s.ConstantLR,
    "LinearLR": s.LinearLR,
    "LinearLR down": lambda o: s.LinearLR(o, 0.9, 0.1, 17),
    "ExponentialLR": lambda o: s.ExponentialLR(o, 0.9),
    "PolynomialLR": lambda o: s.PolynomialLR(o, 19, 2.5),
    "CosineAnnealingLR": lambda o: s.CosineAnnealingLR(o, 9, 0.01),
    "WarmRestarts": lambda o: s.CosineAnnealingWarmRestarts(o, 5),
    "WarmRestarts growing": lambda o: s.CosineAnnealingWarmRestarts(o, 3, 2, 0.01),
    "CyclicLR": cyclic,
    "CyclicLR triangular2": partial(cyclic, step_size_down=3, mode="triangular2", base_momentum=0.5),
    "CyclicLR exp_range": partial(cyclic, mode="exp_range", gamma=0.95, cycle_momentum=False),
    "CyclicLR scale_fn": partial(cyclic, scale_fn=lambda x: 1 / (1 + x), scale_mode="iterations"),
    "OneCycleLR": one_cycle,
    "OneCycleLR linear": partial(one_cycle, pct_start=0.25, anneal_strategy="linear", div_factor=10, three_phase=True),
    "OneCycleLR epochs": lambda o: s.OneCycleLR(o, [0.3, 0.7], None, 4, 6, 0.0, max_momentum=0.99, final_div_factor=5),
    "SequentialLR": lambda o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1, 1, 4), s.ExponentialLR(o, 0.8), s.CosineAnnealingLR(o, 12)], [4, 11]
    ),
    "ChainedScheduler": lambda o: s.ChainedScheduler([s.ConstantLR(o, 0.1, 3), s.ExponentialLR(o, 0.9)]),
    "Plateau": lambda o: s.ReduceLROnPlateau(o, factor=0.5, patience=1),
    "Plateau max": lambda o: s.ReduceLROnPlateau(o, "max", 0.5, 0, 0.2, "abs", 2, [0.1, 0.001], 0.01),
}


def record(make: Callable[[Any], Any]) -> dict[str, Any]:
    groups = [{"params": [torch.zeros(1)], "lr": lr} for lr in (0.5, 0.125)]
    optimizer = torch.optim.SGD(groups, momentum=0.5)
    scheduler = make(optimizer)
    rates, momenta = [], []
    for metric in METRICS:
        rates += [round(group["lr"], 15) for group in optimizer.param_groups]
        momenta.append(round(optimizer.param_groups[1]["momentum"], 15))
        optimizer.step()
        scheduler.step(*([metric] if isinstance(scheduler, s.ReduceLROnPlateau) else []))
    return {"rates": rates, "momenta": momenta}


if __name__ == "__main__":
    entries = {"source": f"PyTorch {torch.__version__}", "metrics": METRICS} | {
        name: record(make) for name, make in CASES.items()
    }
    lines = ",\n".join(f'"{name}": {json.dumps(value, separators=(",", ":"))}' for name, value in entries.items())
    Path(__file__).with_name("schedules.json").write_text(f"{{\n{lines}\n}}\n")
