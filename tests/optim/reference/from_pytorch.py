"""Writes pytorch.json and linear.json. It needs PyTorch and NumPy."""

from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from problem import RECORDED, SHAPES, STEPS, Case, drift, gradient, rounded, split, start, variations, write

COMMON = {"lr": 0.02, "weight_decay": 0.1, "maximize": True}
ADAM = COMMON | {"betas": [0.8, 0.95], "eps": 0.01}
DECOUPLED = {"decoupled": {"decoupled_weight_decay": True, "weight_decay": 0.1}}
WOLFE = {"line_search_fn": "strong_wolfe"}
CHANGES: dict[str, Case] = {
    "SGD": COMMON
    | {
        "momentum": 0.9,
        "dampening": {"momentum": 0.9, "dampening": 0.3},
        "nesterov": {"momentum": 0.9, "nesterov": True},
    },
    "Adam": ADAM | DECOUPLED | {"amsgrad": {"amsgrad": True, "betas": [0.9, 0.9]}},
    "AdamW": ADAM | {"amsgrad": {"amsgrad": True, "betas": [0.9, 0.9]}},
    "Adadelta": COMMON | {"rho": 0.7, "eps": 0.001},
    "Adafactor": COMMON | {"lr": 0.2, "beta2_decay": -0.5, "eps": [0.7, 0.9], "d": 1.1},
    "Adagrad": COMMON | {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "eps": 0.01},
    "Adamax": ADAM,
    "ASGD": COMMON | {"lambd": 0.1, "alpha": {"alpha": 0.5, "lambd": 0.1}, "t0": 3},
    "NAdam": ADAM | DECOUPLED | {"momentum_decay": 0.1},
    "RAdam": ADAM | DECOUPLED,
    "RMSprop": COMMON | {"alpha": 0.9, "eps": 0.01, "momentum": 0.5, "centered": True},
    "Rprop": {
        "lr": 0.02,
        "etas": [0.7, 1.1],
        "step_sizes": [0.005, 0.012],
        "maximize": True,
    },
    "Muon": {
        "lr": 0.01,
        "weight_decay": 0.5,
        "momentum": 0.7,
        "nesterov": False,
        "ns_coefficients": [2.0, -1.5, 0.5],
        "eps": 0.5,
        "ns_steps": 3,
        "adjust_lr_fn": "match_rms_adamw",
        "unclamped": {"adjust_lr_fn": "spectral_unclamped"},
    },
    "LBFGS": {
        "lr": 0.3,
        "max_iter": 2,
        "max_eval": 3,
        "tolerance_grad": 0.01,
        "tolerance_change": 0.001,
        "history_size": 2,
        "maximize": True,
        "line_search_fn": "strong_wolfe",
        "too_short": WOLFE | {"lr": 0.15, "max_iter": 1, "max_eval": 9},
        "too_long": WOLFE | {"lr": 40, "max_iter": 1, "max_eval": 9},
        "no_budget": WOLFE | {"lr": 5, "max_iter": 1, "max_eval": 2},
    },
    "SparseAdam": {"lr": 0.02, "betas": [0.8, 0.95], "eps": 0.01, "maximize": True},
}
OTHER_SHAPES = {"Adafactor": [[2, 2, 2], [2]], "Muon": [[2, 3], [3, 2]]}


def plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return {"shape": list(value.shape), "values": value.flatten().tolist()}
    return [plain(each) for each in value] if isinstance(value, list) else value


def trajectory(name: str, options: Case, keep_state: bool, dtype: torch.dtype = torch.float64) -> Case:
    shapes = OTHER_SHAPES.get(name, SHAPES)
    params = [torch.tensor(part, dtype=dtype, requires_grad=True) for part in split(start(shapes), shapes)]
    optimizer = getattr(torch.optim, name)(params, **options)
    case: Case = {"optimizer": name, "options": options, "shapes": shapes, "after_step": {}}

    def flat() -> torch.Tensor:
        return torch.cat([param.flatten() for param in params])

    def closure() -> torch.Tensor:
        optimizer.zero_grad()
        p, i = flat(), torch.arange(len(flat()))
        loss = ((0.5 + 0.1 * i) * (p - i.sin()) ** 2).sum() + 0.3 * ((p[1:] * p[:-1]) ** 2).sum()
        loss = -loss if options.get("maximize") else loss
        loss.backward()
        return loss.detach()

    for step in range(1, STEPS + 1):
        for param, part in zip(params, split(gradient(flat().detach().numpy(), step), shapes), strict=True):
            param.grad = torch.tensor(part, dtype=dtype)
            if name == "SparseAdam":
                param.grad = param.grad.to_sparse()
        optimizer.step(closure if name == "LBFGS" else None)
        if step in RECORDED:
            case["after_step"][step] = rounded(flat().detach().numpy())
        if step == 7 and keep_state:
            saved = optimizer.state_dict()
            case["state"] = [{key: plain(value) for key, value in each.items()} for each in saved["state"].values()]
            case["param_groups"] = saved["param_groups"]
    if name == "ASGD":
        case["averages"] = rounded(torch.cat([optimizer.state[param]["ax"].flatten() for param in params]).numpy())
    return case


def adam_weight_decay_x(options: Case) -> Case:
    """MindFormers' formulas, written out."""
    lr, eps, decay = options.get("lr", 1e-3), options.get("eps", 1e-8), options.get("weight_decay", 0)
    beta1, beta2 = options.get("betas", (0.9, 0.999))
    p = start(SHAPES)
    m, v, after = np.zeros_like(p), np.zeros_like(p), {}
    for t in range(1, STEPS + 1):
        g = gradient(p, t) * (-1 if options.get("maximize") else 1)
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        p = p * (1 - lr * decay) - lr * np.sqrt(1 - beta2**t) / (1 - beta1**t) * m / (np.sqrt(v) + eps)
        if t in RECORDED:
            after[t] = rounded(p)
    return {"optimizer": "AdamWeightDecayX", "options": options, "shapes": SHAPES, "after_step": after}


def linear(seed: int) -> Case:
    torch.manual_seed(seed)
    model = torch.nn.Linear(3, 2, bias=False)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01)
    for _ in range(1000):
        optimizer.zero_grad()
        x = torch.rand(3)
        (torch.stack([x[0] + x[1], -x[2]]) - model(x)).pow(2).sum().backward()
        optimizer.step()
    return {"seed": seed, "weight": rounded(model.weight.detach().flatten().numpy())}


def main() -> None:
    source = f"PyTorch {torch.__version__}"
    write("linear.json", source, [linear(seed) for seed in (42, 0, 1, 2, 3, 4)])

    torch.set_default_dtype(torch.float64)
    cases = []
    for name, options in variations(CHANGES):
        # These have every buffer that their optimizer can keep, or else are its defaults.
        keep_state = not options or any(key in options for key in ("amsgrad", "centered", "dampening"))
        if name == "LBFGS":
            keep_state = options.get("max_eval") == 9 and options["lr"] < 1
        # Muon is recorded twice: with its iteration left in float64, and in bfloat16 as PyTorch ships it.
        with patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
            cases.append(trajectory(name, options, keep_state))
        if name == "LBFGS":
            cases[-1] |= drift(cases[-1], trajectory(name, options, keep_state=False, dtype=torch.float32))
        if name == "Muon":
            cases.append(trajectory(name, options, keep_state=False) | {"bfloat16": True})
    cases += [adam_weight_decay_x(options) for _, options in variations({"": ADAM})]
    write("pytorch.json", source, cases)


if __name__ == "__main__":
    main()
