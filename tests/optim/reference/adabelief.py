"""Writes adabelief.json: AdaBelief (Zhuang et al., 2020) with the rectification of Liu et al. (2019), in NumPy."""

import math

import numpy as np
from problem import RECORDED, SHAPES, STEPS, Case, gradient, rounded, start, write


def record(options: Case) -> Case:
    lr, eps, decay = options.get("lr", 1e-3), options.get("eps", 1e-16), options.get("weight_decay", 0)
    beta1, beta2 = options.get("betas", (0.9, 0.999))
    p = start(SHAPES)
    m, s = np.zeros_like(p), np.zeros_like(p)
    case: Case = {"optimizer": "AdaBelief", "options": options, "shapes": SHAPES, "after_step": {}}
    for t in range(1, STEPS + 1):
        g = gradient(p, t)
        m = beta1 * m + (1 - beta1) * g
        s = beta2 * s + (1 - beta2) * (g - m) ** 2 + eps
        step = lr * m / (1 - beta1**t)
        limit = 2 / (1 - beta2) - 1
        rho = limit - 2 * t * beta2**t / (1 - beta2**t)
        if rho > 5:
            damping = math.sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))
            step *= damping * math.sqrt(1 - beta2**t) / (np.sqrt(s) + eps)
        p = (1 - lr * decay) * p - step
        if t in RECORDED:
            case["after_step"][t] = rounded(p)
    return case


if __name__ == "__main__":
    changed = {"lr": 0.02, "betas": [0.8, 0.95], "eps": 0.01, "weight_decay": 0.1}
    write("adabelief.json", "The papers' formulas", [record({"rectify": True}), record(changed | {"rectify": True})])
