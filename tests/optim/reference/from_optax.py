"""Writes optax.json. It needs Optax. Each optimizer gets its authors' defaults, which are not always Optax's."""

from typing import Any

import jax
import numpy as np
import optax
from problem import RECORDED, SHAPES, STEPS, Case, drift, gradient, rounded, split, start, variations, write

ADAM = {"lr": 0.02, "betas": [0.8, 0.95], "eps": 0.01, "weight_decay": 0.1, "maximize": True}
CHANGES: dict[str, Case] = {
    "Lion": {key: value for key, value in ADAM.items() if key != "eps"},
    "LAMB": ADAM,
    "AdaBelief": ADAM,
    "AdEMAMix": ADAM
    | {
        "betas": [0.8, 0.95, 0.99],
        "alpha": 8,
        "beta3_warmup": 20,
        "alpha_warmup": {"alpha_warmup": 20, "betas": [0.9, 0.999, 0.99]},
    },
    "Prodigy": ADAM
    | {
        "lr": 0.5,
        "maximize": {"maximize": True, "d_coef": 0.1},
        "beta3": 0.9,
        "use_bias_correction": True,
        "safeguard_warmup": {"safeguard_warmup": True, "lr": 0.5},
        "d0": 0.01,
        "d_coef": 0.5,
    },
    "ScheduleFreeAdamW": ADAM
    | {"warmup_steps": 10, "weight_lr_power": {"weight_lr_power": 1, "warmup_steps": 10}, "r": 1},
}


def ademamix(o: Case) -> Any:
    b1, b2, b3 = o.get("betas", (0.9, 0.999, 0.9999))

    def risen(option: str, count: int) -> float:
        return float(min(1, (int(count) + 1) / o.get(option, 1)))

    def beta3(count: int) -> Any:
        """The half-life grows along a straight line."""
        share = risen("beta3_warmup", count)
        return np.exp(np.log(b1) * np.log(b3) / ((1 - share) * np.log(b3) + share * np.log(b1)))

    def alpha(count: int) -> Any:
        return o.get("alpha", 2) * risen("alpha_warmup", count)

    return optax.contrib.ademamix(
        o.get("lr", 1e-3), b1, b2, beta3, alpha, o.get("eps", 1e-8), weight_decay=o.get("weight_decay", 0)
    )


def make(name: str, o: Case) -> Any:
    if name == "AdEMAMix":
        return ademamix(o)
    b1, b2 = o.get("betas", (0.9, 0.99 if name == "Lion" else 0.999))
    decay = o.get("weight_decay", 0)
    if name == "Lion":
        return optax.lion(o.get("lr", 1e-4), b1, b2, weight_decay=decay)
    if name == "LAMB":
        return optax.lamb(o.get("lr", 1e-3), b1, b2, o.get("eps", 1e-6), weight_decay=decay)
    if name == "AdaBelief":
        belief = optax.scale_by_belief(b1, b2, o.get("eps", 1e-16), o.get("eps", 1e-16))
        return optax.chain(belief, optax.add_decayed_weights(decay), optax.scale(-o.get("lr", 1e-3)))
    if name == "Prodigy":

        def undone(count: int) -> Any:
            """Optax always corrects the bias; this rate takes the correction out again."""
            return o.get("lr", 1) * (1 - b1 ** (int(count) + 1)) / np.sqrt(1 - b2 ** (int(count) + 1))

        rate = o.get("lr", 1.0) if o.get("use_bias_correction") else undone
        rest = o.get("beta3"), o.get("eps", 1e-8), o.get("d0", 1e-6), o.get("d_coef", 1), decay
        return optax.contrib.prodigy(rate, (b1, b2), *rest, safeguard_warmup=o.get("safeguard_warmup", False))

    def warm(step: int) -> Any:
        return o.get("lr", 2.5e-3) * min(1, int(step) / o.get("warmup_steps", 1))

    # Optax's own warm-up starts at 0 where the authors' starts one step up. Its weights have no `r`, but follow a rate.
    power = o.get("weight_lr_power", 2)
    base = optax.chain(
        optax.scale_by_rms(b2, o.get("eps", 1e-8), eps_in_sqrt=False, bias_correction=True),
        optax.add_decayed_weights(decay),
        optax.scale_by_learning_rate(lambda count: warm(count + 1)),
    )
    return optax.contrib.schedule_free(base, lambda step: warm(step) * int(step) ** (o.get("r", 0) / power), b1, power)


def trajectory(name: str, options: Case) -> Case:
    def flat(parts: list[Any]) -> Any:
        return np.concatenate([np.ravel(part) for part in parts])

    optimizer = make(name, options)
    params = [jax.numpy.asarray(part) for part in split(start(SHAPES), SHAPES)]
    state = optimizer.init(params)
    case: Case = {"optimizer": name, "options": options, "shapes": SHAPES, "after_step": {}}
    for step in range(1, STEPS + 1):
        grads = split(gradient(flat(params), step) * (-1 if options.get("maximize") else 1), SHAPES)
        updates, state = optimizer.update([jax.numpy.asarray(part) for part in grads], state, params)
        params = optax.apply_updates(params, updates)
        if step in RECORDED:
            case["after_step"][step] = rounded(flat(params))
    if name == "ScheduleFreeAdamW":
        case["averages"] = rounded(flat(optax.contrib.schedule_free_eval_params(state, params)))
    return case


def record(name: str, options: Case) -> Case:
    with jax.enable_x64(True):
        case = trajectory(name, options)
    return case | drift(case, trajectory(name, options)) if name == "Prodigy" else case


if __name__ == "__main__":
    write("optax.json", f"Optax {optax.__version__}", [record(*each) for each in variations(CHANGES)])
