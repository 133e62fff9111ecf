"""JAX's side of table_models.py: each whole step, with Optax's AdamW, under one jit.

The weights and inputs are those that models.py wrote to XGRAD_BENCH_FOLDER, under PyTorch's names. They are laid out as
Flax would have them: images with their channels last, and matrices as (in, out).
"""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.scipy.stats import norm
from protocol import Workload, answer_commands

Arrays = dict[str, Array]


def linear(p: Arrays, name: str, x: Array) -> Array:
    y = x @ p[f"{name}.weight"]
    return y + p[f"{name}.bias"] if f"{name}.bias" in p else y


def mlp(p: Arrays, name: str, depth: int, activation: Callable[[Array], Array], x: Array) -> Array:
    for layer in range(depth - 1):
        x = activation(linear(p, f"{name}.{2 * layer}", x))
    return linear(p, f"{name}.{2 * depth - 2}", x)


def normalize(p: Arrays, name: str, x: Array, axes: tuple[int, ...]) -> Array:
    return jax.nn.standardize(x, axes, epsilon=1e-5) * p[f"{name}.weight"] + p[f"{name}.bias"]


def cross_entropy(logits: Array, labels: Array) -> Array:
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def mse(x: Array, y: Array) -> Array:
    return jnp.square(x - y).mean()


def conv_norm(p: Arrays, name: str, x: Array, stride: int = 1) -> Array:
    """Unlike the other sides, it keeps no running statistics."""
    weight = p[f"{name}.0.weight"]
    y = lax.conv_general_dilated(
        x,
        weight,
        (stride, stride),
        [(weight.shape[0] // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // weight.shape[2],
    )
    return normalize(p, f"{name}.1", y, (0, 1, 2))


def resnet(p: Arrays, data: Arrays) -> Array:
    x = jax.nn.relu(conv_norm(p, "stem", data["images"]))
    for block, stride in enumerate((1, 2, 2, 2)):
        y = jax.nn.relu(conv_norm(p, f"blocks.{block}.first", x, stride))
        shortcut = x if stride == 1 else conv_norm(p, f"blocks.{block}.shortcut", x, stride)
        x = jax.nn.relu(conv_norm(p, f"blocks.{block}.second", y) + shortcut)
    return cross_entropy(linear(p, "head", x.mean((1, 2))), data["labels"])


def mobilenet(p: Arrays, data: Arrays) -> Array:
    x = jax.nn.relu6(conv_norm(p, "stem", data["images"], 2))
    for block, stride in enumerate((1, 1, 2, 1)):
        y = jax.nn.relu6(conv_norm(p, f"blocks.{block}.expand", x))
        y = jax.nn.relu6(conv_norm(p, f"blocks.{block}.depthwise", y, stride))
        y = conv_norm(p, f"blocks.{block}.project", y)
        x = x + y if y.shape == x.shape else y
    return cross_entropy(linear(p, "head", x.mean((1, 2))), data["labels"])


def llama(p: Arrays, data: Arrays) -> Array:
    angles = np.arange(128)[:, None, None] * 10000.0 ** (np.arange(0, 32, 2) / -32)
    cos, sin = jnp.asarray(np.cos(angles)), jnp.asarray(np.sin(angles))

    def rms_norm(name: str, x: Array) -> Array:
        return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-5) * p[f"{name}.weight"]

    def rotate(x: Array) -> Array:
        a, b = jnp.split(x, 2, -1)
        return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    x = p["embedding.weight"][data["tokens"]]
    for block in ("blocks.0", "blocks.1"):
        h = rms_norm(f"{block}.norm1", x)
        q, k, v = (linear(p, f"{block}.{name}", h).reshape(8, 128, -1, 32) for name in ("query", "key", "value"))
        mixed = jax.nn.dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
        x += linear(p, f"{block}.out", mixed.reshape(x.shape))
        g = rms_norm(f"{block}.norm2", x)
        x += linear(p, f"{block}.down", jax.nn.silu(linear(p, f"{block}.gate", g)) * linear(p, f"{block}.up", g))
    return cross_entropy(linear(p, "head", rms_norm("norm", x)).reshape(-1, 2048), data["labels"])


def encoder(p: Arrays, data: Arrays) -> Array:
    x = data["inputs"]
    projected = x @ p["layer.self_attn.in_proj_weight"] + p["layer.self_attn.in_proj_bias"]
    mixed = jax.nn.dot_product_attention(*jnp.split(projected.reshape(2, 1024, 3 * 4, 32), 3, 2))
    x = normalize(p, "layer.norm1", x + linear(p, "layer.self_attn.out_proj", mixed.reshape(x.shape)), (2,))
    y = linear(p, "layer.linear2", jax.nn.relu(linear(p, "layer.linear1", x)))
    return mse(normalize(p, "layer.norm2", x + y, (2,)), data["targets"])


def gru(p: Arrays, data: Arrays) -> Array:
    def cell(layer: str, h: Array, projected: Array) -> tuple[Array, Array]:
        x_r, x_z, x_n = jnp.split(projected, 3, -1)
        h_r, h_z, h_n = jnp.split(h @ p[f"gru.weight_hh_{layer}"] + p[f"gru.bias_hh_{layer}"], 3, -1)
        new = jnp.tanh(x_n + jax.nn.sigmoid(x_r + h_r) * h_n)
        h = new + jax.nn.sigmoid(x_z + h_z) * (h - new)
        return h, h

    x = data["inputs"].swapaxes(0, 1)
    for layer in ("l0", "l1"):
        projected = x @ p[f"gru.weight_ih_{layer}"] + p[f"gru.bias_ih_{layer}"]
        last, x = lax.scan(partial(cell, layer), jnp.zeros((16, 96)), projected)
    return cross_entropy(linear(p, "head", last), data["labels"])


def vae(p: Arrays, data: Arrays) -> Array:
    hidden = jax.nn.relu(linear(p, "encoder", data["images"]))
    mean, log_variance = linear(p, "to_mean", hidden), linear(p, "to_log_variance", hidden)
    # Every step pays for a draw. Those whose loss is compared use PyTorch's numbers in its place.
    drawn = jax.random.normal(jax.random.key(data["step"]), mean.shape)
    noise = jnp.where(data["step"] < len(data["noise"]), data["noise"][data["step"]], drawn)
    logits = mlp(p, "decoder", 2, jax.nn.relu, mean + jnp.exp(0.5 * log_variance) * noise)
    error = optax.sigmoid_binary_cross_entropy(logits, data["images"]).sum()
    divergence = -0.5 * (1 + log_variance - mean**2 - jnp.exp(log_variance)).sum()
    return (error + divergence) / 128


def ppo(p: Arrays, data: Arrays) -> Array:
    mean = mlp(p, "actor", 3, jnp.tanh, data["observations"])
    ratio = jnp.exp(norm.logpdf(data["actions"], mean, jnp.exp(p["log_std"])).sum(-1) - data["old_log_prob"])
    gain = jnp.minimum(ratio * data["advantages"], ratio.clip(0.8, 1.2) * data["advantages"]).mean()
    value_error = mse(mlp(p, "critic", 3, jnp.tanh, data["observations"])[:, 0], data["returns"])
    entropy = (0.5 + 0.5 * math.log(2 * math.pi) + p["log_std"]).sum()
    return 0.5 * value_error - gain - 0.01 * entropy


def pinn(p: Arrays, data: Arrays) -> Array:
    net = partial(mlp, p, "net", 5, jnp.tanh)
    x, t = data["places"], data["times"]
    ones = jnp.ones_like(x)

    def solution(x: Array, t: Array) -> Array:
        return net(jnp.concatenate([x, t], 1))

    (u, u_x), (_, u_xx) = jax.jvp(lambda x: jax.jvp(lambda x: solution(x, t), (x,), (ones,)), (x,), (ones,))
    _, u_t = jax.jvp(partial(solution, x), (t,), (ones,))
    residual = u_t + u * u_x - 0.01 / math.pi * u_xx
    return jnp.square(residual).mean() + mse(net(data["start"]), data["start_values"])


def gnn(p: Arrays, data: Arrays) -> Array:
    h = linear(p, "encoder", data["nodes"])
    messages = mlp(p, "message", 2, jax.nn.relu, jnp.concatenate([h[data["senders"]], h[data["receivers"]]], 1))
    return cross_entropy(linear(p, "head", jax.nn.relu(h.at[data["receivers"]].add(messages))), data["labels"])


def simulator(p: Arrays, data: Arrays) -> Array:
    def advance(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        angle, speed = state
        speed -= 0.01 * (p["stiffness"] * jnp.sin(angle) + p["damping"] * speed)
        return (angle + 0.01 * speed, speed), None

    (angle, _), _ = lax.scan(advance, (data["start"], jnp.zeros_like(data["start"])), length=100)
    return mse(angle, data["targets"])


def pairs(p: Arrays, data: Arrays) -> Array:
    offsets = p["points"][None] - p["points"][:, None]
    distances = jnp.sqrt(jnp.square(offsets).sum(-1) + data["diagonal"])
    energies = jnp.square(1 - jnp.exp(-1.5 * (distances - 1))) - 1
    return jnp.where(distances < 2.5, energies, 0.0).sum() / 600


def ode(p: Arrays, data: Arrays) -> Array:
    k, h = p["rates"], 0.01

    def slope(x: Array, y: Array) -> tuple[Array, Array]:
        return k[0] * x - k[1] * x * y, k[2] * x * y - k[3] * y

    def advance(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        x, y = state
        x1, y1 = slope(x, y)
        x2, y2 = slope(x + h / 2 * x1, y + h / 2 * y1)
        x3, y3 = slope(x + h / 2 * x2, y + h / 2 * y2)
        x4, y4 = slope(x + h * x3, y + h * y3)
        return (x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)), None

    (x, y), _ = lax.scan(advance, (data["start"][0], data["start"][1]), length=1000)
    return jnp.square(x - 3) + jnp.square(y - 3)


def wavenet(p: Arrays, data: Arrays) -> Array:
    def convolve(layer: int, x: Array, dilation: int = 1) -> Array:
        weight = p[f"layers.{layer}.weight"]
        padding = [((weight.shape[0] - 1) * dilation, 0)]
        y = lax.conv_general_dilated(x, weight, (1,), padding, None, (dilation,), ("NWC", "WIO", "NWC"))
        return y + p[f"layers.{layer}.bias"]

    x = data["signal"].transpose(0, 2, 1)
    for i in range(4):
        value, gate = jnp.split(convolve(2 * i, x, 1 << i), 2, 2)
        x += convolve(2 * i + 1, jnp.tanh(value) * jax.nn.sigmoid(gate))
    return cross_entropy(convolve(8, jax.nn.relu(x)), data["labels"])


def mixer(p: Arrays, data: Arrays) -> Array:
    gelu = partial(jax.nn.gelu, approximate=False)
    x = linear(p, "embed", data["patches"])
    for block in ("blocks.0", "blocks.1"):
        x += mlp(p, f"{block}.across", 2, gelu, normalize(p, f"{block}.norm1", x, (2,)).mT).mT
        x += mlp(p, f"{block}.within", 2, gelu, normalize(p, f"{block}.norm2", x, (2,)))
    return cross_entropy(linear(p, "head", x.mean(1)), data["labels"])


def flow(p: Arrays, data: Arrays) -> Array:
    x, log_volume = data["points"], jnp.zeros(1024)
    for i in range(6):
        kept, moved = jnp.split(x, 2, 1)
        raw_scale, shift = jnp.split(mlp(p, f"couplings.{i}", 2, jax.nn.silu, kept), 2, 1)
        log_scale = jnp.tanh(raw_scale)
        x = jnp.concatenate([moved * jnp.exp(log_scale) + shift, kept], 1)
        log_volume += log_scale.sum(1)
    return (0.5 * jnp.square(x).sum(1) - log_volume).mean()


def unet(p: Arrays, data: Arrays) -> Array:
    def convolve(name: str, x: Array) -> Array:
        y = lax.conv_general_dilated(x, p[f"{name}.weight"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        return y + p[f"{name}.bias"]

    def level(i: int, x: Array) -> Array:
        y = convolve(f"levels.{i}.0", x)
        y = jax.nn.standardize(y.reshape(8, -1, 4, y.shape[-1] // 4), (1, 3), epsilon=1e-5).reshape(y.shape)
        return jax.nn.silu(y * p[f"levels.{i}.1.weight"] + p[f"levels.{i}.1.bias"])

    def pooled(x: Array) -> Array:
        return x.reshape(8, x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1).mean((2, 4))

    def joined(coarse: Array, fine: Array) -> Array:
        return jnp.concatenate([coarse.repeat(2, 1).repeat(2, 2), fine], -1)

    top = level(0, data["images"])
    middle = level(1, pooled(top))
    bottom = level(2, pooled(middle))
    x = level(4, joined(level(3, joined(bottom, middle)), top))
    return cross_entropy(convolve("levels.5", x), data["labels"])


TUNED = resnet, mobilenet, llama, encoder, gru, vae, ppo, pinn, gnn, simulator, pairs, ode
MODELS = {model.__name__: model for model in (*TUNED, wavenet, mixer, flow, unet)}


def lay_out_weight(name: str, x: Any) -> Array:
    if x.ndim == 4:
        return jnp.array(x.transpose(2, 3, 1, 0))
    return jnp.array(x.T if "weight" in name and not name.startswith("embedding") else x)


def lay_out_input(x: Any) -> Array:
    return jnp.array(x.transpose(0, 2, 3, 1) if x.ndim == 4 else x)


def load(name: str, _: list[int]) -> Workload:
    stem = Path(os.environ["XGRAD_BENCH_FOLDER"]) / name
    weights = {key: lay_out_weight(key, x) for key, x in np.load(f"{stem}.weights.npz").items()}
    inputs = {key: lay_out_input(x) for key, x in np.load(f"{stem}.inputs.npz").items()}
    optimizer = optax.adamw(1e-3, weight_decay=1e-2)
    state = weights, optimizer.init(weights)

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, inputs: Arrays) -> tuple[Any, Array]:
        weights, moments = state
        loss, gradients = jax.value_and_grad(MODELS[name])(weights, inputs | {"step": moments[0].count})
        changes, moments = optimizer.update(gradients, moments, weights)
        return (optax.apply_updates(weights, changes), moments), loss

    def step() -> Array:
        nonlocal state
        state, loss = update(state, inputs)
        return loss

    return Workload(step, wait=lambda: jax.block_until_ready(state))


def set_threads(count: int) -> None:
    """XLA sizes its pool of threads once, by the cores that the process may use. So a process takes only one count."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-count:])
    # On one core, handing each step to another thread only costs time.
    jax.config.update("jax_cpu_enable_async_dispatch", count > 1)


if __name__ == "__main__":
    answer_commands(f"JAX {jax.__version__}, Optax {optax.__version__}", set_threads, load)
