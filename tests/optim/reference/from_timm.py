"""Writes timm.json. It needs the environment `timm` of tools/setup.sh."""

from typing import Any

import numpy as np
import timm
import torch
from problem import RECORDED, SHAPES, STEPS, Case, gradient, rounded, split, start, variations, write
from timm.optim.mars import Mars

MAKERS: dict[str, Any] = {
    "Adan": timm.optim.Adan,
    "ADOPT": timm.optim.Adopt,
    "MADGRAD": timm.optim.MADGRAD,
    "MARS": Mars,
    "LARS": timm.optim.Lars,
    # These are here for their caution. Where timm's defaults are not ours, they get ours.
    "AdamW": timm.optim.AdamWLegacy,
    "Lion": timm.optim.Lion,
    "SGD": timm.optim.SGDW,
    "LAMB": lambda params, **options: timm.optim.Lamb(params, max_grad_norm=None, always_adapt=True, **options),
}
ADAM = {"lr": 0.02, "betas": [0.8, 0.95], "eps": 0.01, "weight_decay": 0.1, "caution": True}
CHANGES: dict[str, Case] = {
    "Adan": ADAM | {"betas": [0.8, 0.7, 0.95], "no_prox": {"no_prox": True, "weight_decay": 0.1, "lr": 0.02}},
    "ADOPT": ADAM
    | {"eps": 0.5, "clip_exp": 0.1, "unclipped": {"clip_exp": None}, "both": {"decoupled": True, "weight_decay": 0.1}},
    "MADGRAD": {
        "lr": 0.05,
        "momentum": 0,
        "weight_decay": 0.1,
        "eps": 0.01,
        "decoupled": {"decoupled_decay": True, "weight_decay": 0.1},
        "decoupled without momentum": {"decoupled_decay": True, "weight_decay": 0.1, "momentum": 0},
    },
    "MARS": ADAM
    | {
        "gamma": 0.3,
        "mars_type": "lion",
        "cautious lion": {"mars_type": "lion", "caution": True},
        "optimize_1d": True,
        "lr_1d_factor": {"lr_1d_factor": 0.5, "weight_decay": 0.1},
        "betas_1d": [0.5, 0.8],
    },
    "LARS": {
        "lr": 0.1,
        "weight_decay": 0.1,
        "always_adapt": True,
        "dampening": {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1},
        "nesterov": {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1},
        "trust_coeff": {"trust_coeff": 0.02, "eps": 0.1, "always_adapt": True},
        "trust_clip": {"trust_clip": True, "trust_coeff": 0.1, "lr": 0.05, "weight_decay": 0.1},
    },
}
CAUTIOUS: list[tuple[str, Case]] = [
    ("AdamW", {"lr": 0.02}),
    ("AdamW", {"lr": 0.02, "amsgrad": True}),
    ("Lion", {"lr": 0.01}),
    ("SGD", {"lr": 0.02, "momentum": 0.9}),
    ("SGD", {"lr": 0.02, "momentum": 0.9, "nesterov": True}),
    ("LAMB", {"lr": 0.02, "weight_decay": 0.1}),
]


def trajectory(name: str, options: Case) -> Case:
    params = [torch.tensor(part, requires_grad=True) for part in split(start(SHAPES), SHAPES)]
    optimizer = MAKERS[name](params, **options)
    after = {}
    for step in range(1, STEPS + 1):
        flat = np.concatenate([param.detach().numpy().ravel() for param in params])
        for param, part in zip(params, split(gradient(flat, step), SHAPES), strict=True):
            param.grad = torch.tensor(part)
        optimizer.step()
        if step in RECORDED:
            after[step] = rounded(torch.cat([param.detach().flatten() for param in params]).numpy())
    return {"optimizer": name, "options": options, "shapes": SHAPES, "after_step": after}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    runs = [*variations(CHANGES), *((name, options | {"caution": True}) for name, options in CAUTIOUS)]
    write("timm.json", f"timm {timm.__version__}", [trajectory(*run) for run in runs])
