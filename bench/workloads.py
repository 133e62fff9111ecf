"""The named models and workloads, and the ratios to the fastest peer that xgrad is held to."""

import math
from itertools import pairwise
from typing import NamedTuple

MODELS = {
    "resnet": 1.8,
    "mobilenet": 2.2,
    "llama": 1.25,
    "encoder": 1.1,
    "gru": 1.5,
    "vae": 1.15,
    "ppo": 2.5,
    "pinn": 1.5,
    "gnn": 2,
    "simulator": 1.7,
    "pairs": 0.8,
    "wavenet": 1.2,
    "mixer": 1.2,
    "flow": 1.2,
    "unet": 1.2,
}

# With `compile`. No other model may be slower than without it.
COMPILED = {"llama": 1.3, "ppo": 4, "pinn": 2.2, "simulator": 2.5, "pairs": 1.5, "ode": 1}


class Workload(NamedTuple):
    load: str  # the kind and its sizes, as steps.cpp takes them
    floor: float = 0
    flops: float = math.nan  # in the matrix products of one step


def mlp(batch: int, widths: list[int], floor: float) -> Workload:
    weights = [inputs * outputs for inputs, outputs in pairwise(widths)]
    # A layer has one product forward and two backward, but the input needs no gradient.
    flops = 2 * batch * (3 * sum(weights) - weights[0])
    return Workload(f"mlp {batch} {' '.join(map(str, widths))}", floor, flops)


CNN_FLOPS = 2 * 64 * (2 * 28 * 28 * 9 * 16 + 3 * 14 * 14 * 9 * 16 * 32 + 3 * 1568 * 10)
# Causal attention counts as half of the full one.
GPT_FLOPS = 2 * 3 * 16 * 64 * (4 * (12 * 128 * 128 + 64 * 128) + 128 * 256)
LSTM_FLOPS = 2 * 32 * 32 * 4 * 128 * (2 * 64 + 3 * 128)

WORKLOADS = {
    "fixture": Workload("fixture", 25),
    "mlp-small": mlp(32, [16, 64, 64, 4], 12),
    "mlp-mnist": mlp(128, [784, 256, 128, 10], 1.3),
    "mlp-wide": mlp(512, [1024, 1024, 1024, 10], 1.05),
    "cnn": Workload("cnn 64", 2.3, CNN_FLOPS),
    "gpt": Workload("gpt 16", 1.3, GPT_FLOPS),
    "lstm": Workload("lstm 32", 1.5, LSTM_FLOPS),
    "infer": Workload("infer 1 784 256 128 10", 1.5),
    "adamw-many": Workload("adamw 1000 256", 30),
    "adamw-large": Workload(f"adamw 16 {2**21}", 0.95),
}


def find(name: str) -> Workload:
    """A named workload, or one spelt out as in mlp:32,16,64,4."""
    return WORKLOADS.get(name) or Workload(name.replace(":", " ").replace(",", " "))
