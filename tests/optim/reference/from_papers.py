"""Writes papers.json: Shampoo, NorMuon and SAM in NumPy, as their papers state them."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from problem import RECORDED, STEPS, Array, Case, drift, gradient, rounded, split, start, variations, write

# Takes a tensor and its gradient at a step, and changes the tensor in place.
Stepper = Callable[[Array, Array, int], None]


def shampoo_block(o: Case, shape: tuple[int, ...], preconditions: bool) -> Stepper:
    """Algorithm 2 of Gupta et al. (2018), with the averages and the grafting from Adam of Shi et al. (2023)."""
    beta1, beta2 = o.get("betas", (0.9, 0.99))
    frequency = o.get("precondition_frequency", 10)
    axes = [axis for axis, size in enumerate(shape) if size > 1 and preconditions]
    state: Case = {"m": 0, "v": 0, "factors": dict.fromkeys(axes, 0), "roots": {}}

    def step(p: Array, g: Array, t: int) -> None:
        state["m"] = beta1 * state["m"] + (1 - beta1) * g
        state["v"] = beta2 * state["v"] + (1 - beta2) * g * g
        direction = state["m"] / (1 - beta1**t)
        adam = direction / (np.sqrt(state["v"] / (1 - beta2**t)) + o.get("eps", 1e-8))
        for axis in axes:
            others = [other for other in range(g.ndim) if other != axis]
            state["factors"][axis] = beta2 * state["factors"][axis] + (1 - beta2) * np.tensordot(g, g, (others, others))
            if t % frequency == 0 or (t < frequency and t.bit_count() == 1):
                factor = state["factors"][axis] / (1 - beta2**t)
                ridge = o.get("matrix_eps", 1e-6) * np.linalg.norm(factor, 2) * np.eye(len(factor), dtype=g.dtype)
                u, s, _ = np.linalg.svd(factor + ridge)
                state["roots"][axis] = u * s ** (-1 / (2 * len(axes))) @ u.T
            direction = np.moveaxis(np.tensordot(state["roots"][axis], direction, (1, axis)), 0, axis)
        grafted = direction * np.linalg.norm(adam) / np.linalg.norm(direction) if axes else adam
        p -= o.get("lr", 1e-3) * (grafted + o.get("weight_decay", 0) * p)

    return step


def shampoo(o: Case, shape: tuple[int, ...]) -> Stepper:
    size = o.get("max_precond_dim", 256)
    places = list(itertools.product(*([slice(at, at + size) for at in range(0, n, size)] for n in shape)))
    preconditions = len(shape) > 1 or o.get("precondition_1d", False)
    blocks = [shampoo_block(o, np.empty(shape)[place].shape, preconditions) for place in places]

    def step(p: Array, g: Array, t: int) -> None:
        for place, block in zip(places, blocks, strict=True):
            block(p[place], g[place], t)

    return step


def normuon(o: Case, shape: tuple[int, ...]) -> Stepper:
    """Algorithm 1 of Li et al. (2025)."""
    beta1, beta2, lr = o.get("momentum", 0.95), o.get("normuon_beta2", 0.95), o.get("lr", 1e-3)
    state: Case = {"m": 0, "v": 0}

    def step(p: Array, g: Array, _: int) -> None:
        state["m"] = beta1 * state["m"] + (1 - beta1) * g.reshape(shape[0], -1)
        x = state["m"] / np.linalg.norm(state["m"])
        for _ in range(5):
            gram = x @ x.T
            x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
        state["v"] = beta2 * state["v"] + (1 - beta2) * np.mean(x * x, axis=1, keepdims=True)
        x = x / (np.sqrt(state["v"]) + o.get("eps", 1e-7))
        p -= lr * o.get("weight_decay", 0.1) * p + 0.2 * lr * x.size**0.5 / np.linalg.norm(x) * x.reshape(shape)

    return step


def momentum_sgd(o: Case, _: tuple[int, ...]) -> Stepper:
    state: Case = {"velocity": 0}

    def step(p: Array, g: Array, _: int) -> None:
        state["velocity"] = o["momentum"] * state["velocity"] + g
        p -= o["lr"] * state["velocity"]

    return step


def sam_gradient(o: Case, p: Array, t: int) -> Array:
    """Equation 2 of Foret et al. (2021), and with `adaptive` Algorithm 1 of Kwon et al. (2021)."""
    scale = np.abs(p) if o.get("adaptive") else 1
    g = gradient(p, t)
    return gradient(p + o.get("rho", 0.05) * scale * scale * g / np.linalg.norm(scale * g), t)


STEPPERS = {"Shampoo": shampoo, "Muon": normuon, "SAM(SGD)": momentum_sgd}
SHAPES = {"Shampoo": [[3, 3], [2, 3, 2], [1, 5], [3]], "Muon": [[2, 3], [4, 2], [2, 1, 2]], "SAM(SGD)": [[2, 3], [3]]}
ALWAYS: dict[str, Case] = {
    "Shampoo": {},
    "Muon": {"normuon": True, "nesterov": False, "adjust_lr_fn": "match_rms_adamw"},
    "SAM(SGD)": {"lr": 0.02, "momentum": 0.9},
}
CHANGES: dict[str, Case] = {
    "Shampoo": {
        "lr": 0.02,
        "betas": [0.8, 0.9],
        "eps": 0.01,
        "weight_decay": 0.1,
        "matrix_eps": 0.01,
        "precondition_frequency": 3,
        "max_precond_dim": 2,
        "precondition_1d": True,
    },
    "Muon": {"lr": 0.02, "momentum": 0.8, "normuon_beta2": 0.5, "eps": 0.01, "weight_decay": 0},
    "SAM(SGD)": {"rho": 0.5, "adaptive": {"adaptive": True, "rho": 0.5}},
}


def trajectory(name: str, options: Case, dtype: type, nudge: int = 0) -> Case:
    shapes = SHAPES[name]
    p: Array = (start(shapes) * (1 + nudge * 2**-23)).astype(dtype)
    steppers = [STEPPERS[name](options, tuple(shape)) for shape in shapes]
    after = {}
    for t in range(1, STEPS + 1):
        g: Array = (sam_gradient(options, p, t) if name.startswith("SAM") else gradient(p, t)).astype(dtype)
        for stepper, part, slope in zip(steppers, split(p, shapes), split(g, shapes), strict=True):
            stepper(part, slope, t)
        if t in RECORDED:
            after[t] = rounded(p)
    return {"optimizer": name, "options": options, "shapes": shapes, "after_step": after}


def cases() -> Iterator[Case]:
    for name, options in variations(CHANGES):
        case = trajectory(name, ALWAYS[name] | options, np.float64)
        if name == "Shampoo":
            # The first factors have low rank, so their roots magnify whichever rounding errors a run happens to make.
            drifts = [drift(case, trajectory(name, options, np.float32, nudge)) for nudge in (-1, 0, 1)]
            case |= max(drifts, key=lambda each: each["float32_drift"])
        yield case


if __name__ == "__main__":
    write("papers.json", f"The papers' formulas, in NumPy {np.__version__}", list(cases()))
