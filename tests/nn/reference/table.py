"""Writes table.json: what PyTorch gives for each row of tests/nn/table.cpp, in float64.

A row has a name and one or more sets of inputs. Inputs, weights and output gradients are drawn with `torch.rand`, which
xgrad reproduces. Each resulting tensor is recorded as one randomly weighted sum, which a wrong element would change.
"""

import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import rnn

Spec = list[Any]
ROWS: dict[str, Any] = {}


def x(*shape: int) -> Spec:
    """Numbers in [-2, 2)."""
    return ["real", list(shape)]


def p(*shape: int) -> Spec:
    """Numbers in [1/16, 15/16)."""
    return ["probability", list(shape)]


def m(*shape: int) -> Spec:
    """Booleans, a quarter of them true."""
    return ["mask", list(shape)]


def i(count: int, *shape: int) -> Spec:
    """Integers below `count`."""
    return [count, list(shape)]


def uniform(shape: Any, generator: torch.Generator) -> torch.Tensor:
    return torch.rand(shape, generator=generator).double()


def draw(spec: Spec, generator: torch.Generator) -> torch.Tensor:
    kind, shape = spec
    u = uniform(shape, generator)
    if kind == "real":
        return (u * 4 - 2).requires_grad_()
    if kind == "probability":
        return (u * 0.875 + 0.0625).requires_grad_()
    return u < 0.25 if kind == "mask" else (u * kind).long()


def digest(tensors: list[torch.Tensor]) -> list[float]:
    generator = torch.Generator().manual_seed(3)
    return [float(f"{(t.detach() * (uniform(t.shape, generator) + 0.5)).sum():.13g}") for t in tensors]


def run(module: nn.Module, call: Callable[..., Any], specs: list[Spec]) -> dict[str, Any]:
    generator = torch.Generator().manual_seed(1)
    inputs = [draw(spec, generator) for spec in specs]
    with torch.no_grad():
        for weight in module.parameters():
            weight.copy_((uniform(weight.shape, generator) * 2 - 1) / math.sqrt(weight[0].numel()))
        for buffer in module.buffers():
            buffer.copy_(uniform(buffer.shape, generator) + 1)
    result = call(module, *inputs)
    outputs = list(result) if isinstance(result, tuple) else [result]
    generator.manual_seed(2)
    total = sum((y * (uniform(y.shape, generator) * 2 - 1)).sum() for y in outputs)
    leaves = [t for t in inputs if t.requires_grad] + list(module.parameters())
    gradients = torch.autograd.grad(total, leaves, materialize_grads=True)
    return {
        "inputs": specs,
        "shapes": [list(y.shape) for y in outputs],
        "sums": digest([*outputs, *gradients, *module.buffers()]),
    }


def module(name: str, make: Callable[[], nn.Module], call: Callable[..., Any], *sets: list[Spec]) -> None:
    torch.manual_seed(0)
    state = make().state_dict()
    ROWS[name] = {
        "initial": dict(zip(state, digest(list(state.values())), strict=True)),
        "runs": [run(make().double(), call, specs) for specs in sets],
    }


def layer(name: str, make: Callable[[], nn.Module], *inputs: Spec) -> None:
    module(name, make, lambda net, a: net(a), *([spec] for spec in inputs))


def loss(name: str, make: Callable[[], nn.Module], *sets: list[Spec]) -> None:
    module(name, make, lambda net, a, b: net(a, b), *sets)


def function(name: str, call: Callable[..., Any], *sets: list[Spec]) -> None:
    module(name, nn.Module, lambda _, *inputs: call(*inputs), *sets)


def lstm(net: nn.Module, a: torch.Tensor | rnn.PackedSequence, *state: torch.Tensor) -> tuple[Any, ...]:
    output, (h, c) = net(a, state or None)
    return output, h, c


def unsorted(a: torch.Tensor) -> rnn.PackedSequence:
    return rnn.pack_padded_sequence(a, [2, 4, 1, 4], enforce_sorted=False)


def repadded(a: torch.Tensor) -> torch.Tensor:
    packed = rnn.pack_padded_sequence(a, torch.arange(len(a)) % a.size(1) + 1, True, False)
    return rnn.pad_packed_sequence(packed, True, -1, a.size(1) + 1)[0]


def padded(output: rnn.PackedSequence, *state: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return rnn.pad_packed_sequence(output)[0], *state


def linear_rows() -> None:
    layer("Linear", lambda: nn.Linear(3, 2), x(4, 3), x(3), x(2, 1, 2, 3), x(0, 3))
    layer("Linear wide", lambda: nn.Linear(67, 131), x(1, 67), x(37, 67), x(3, 101, 67))
    layer("Linear without bias", lambda: nn.Linear(5, 1, bias=False), x(3, 5), x(35, 5))
    function("linear", F.linear, [x(2, 3), x(4, 3), x(4)], [x(19, 515), x(33, 515), x(33)], [x(2, 0), x(3, 0), x(3)])
    layer("Embedding", lambda: nn.Embedding(4, 3), i(4, 2, 5), i(4), i(4, 0, 2))
    layer("Embedding wide", lambda: nn.Embedding(50, 67), i(50, 9, 131))
    layer("Embedding with padding", lambda: nn.Embedding(30, 9, padding_idx=-1), i(30, 100))
    function("embedding", F.embedding, [i(3, 5), x(3, 2)])
    layer("Identity", nn.Identity, x(2, 3))
    layer("Flatten", nn.Flatten, x(2, 3, 2), x(0, 3, 2))
    layer("Unflatten", lambda: nn.Unflatten(1, (2, -1)), x(2, 6))
    layer("Dropout in evaluation", lambda: nn.Dropout(0.3).eval(), x(2, 3))
    layer("Sequential", lambda: nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Sequential(nn.Linear(4, 2))), x(2, 3))


def activation_rows() -> None:
    shapes = [x(2, 3), x(), x(0, 3), x(3, 67), x(257, 259)]
    layer("ReLU", nn.ReLU, *shapes)
    layer("Tanh", nn.Tanh, *shapes)
    layer("Sigmoid", nn.Sigmoid, *shapes)
    layer("SiLU", nn.SiLU, *shapes)
    layer("GELU", nn.GELU, *shapes)
    layer("GELU tanh", lambda: nn.GELU("tanh"), *shapes)
    layer("LeakyReLU", lambda: nn.LeakyReLU(0.2), *shapes)
    layer("ELU", lambda: nn.ELU(0.7), *shapes)
    layer("Softplus", nn.Softplus, *shapes)
    layer("Softplus with threshold", lambda: nn.Softplus(2.5, 3), x(2, 3), x(3, 67))
    layer("Softmax", lambda: nn.Softmax(1), x(2, 3), x(0, 3), x(3, 67), x(2, 5, 19))
    layer("LogSoftmax", lambda: nn.LogSoftmax(-1), x(2, 3), x(0, 3), x(3, 67))
    function("far gelu", lambda a: (F.gelu(a * 64), F.gelu(a * 64, approximate="tanh")), [x(300)])
    function("hardswish", lambda a: F.hardswish(a * 4), [x(2, 3)], [x()], [x(0, 3)], [x(300)])
    function("far silu, elu, softplus", lambda a: (F.silu(a * 64), F.elu(a * 64), F.softplus(a * 64)), [x(300)])
    few = shapes[:4]
    layer("LogSigmoid", nn.LogSigmoid, *few)
    layer("Mish", nn.Mish, *few)
    layer("SELU", nn.SELU, *few)
    layer("Softsign", nn.Softsign, *few)
    layer("Tanhshrink", nn.Tanhshrink, *few)
    module("ReLU6", nn.ReLU6, lambda net, a: net(a * 4), [x(2, 3)], [x(3, 67)])
    module("Hardswish", nn.Hardswish, lambda net, a: net(a * 4), [x(2, 3)], [x(3, 67)])
    module("Hardsigmoid", nn.Hardsigmoid, lambda net, a: net(a * 4), [x(2, 3)], [x(3, 67)])
    layer("Hardtanh", lambda: nn.Hardtanh(-0.7, 1.1), *few)
    layer("CELU", lambda: nn.CELU(0.5), *few)
    layer("GLU", nn.GLU, x(2, 4), x(0, 2), x(3, 70))
    layer("GLU of channels", lambda: nn.GLU(1), x(2, 4, 3), x(2, 6, 37))
    layer("PReLU", nn.PReLU, *few)
    layer("PReLU of channels", lambda: nn.PReLU(3, 0.1), x(2, 3), x(2, 3, 2, 19))
    function("prelu", F.prelu, [x(2, 3), x(3)], [x(2, 5, 9, 19), x(5)])
    function("hardshrink", F.hardshrink, [x(2, 3)], [x(3, 67)])
    function("softshrink", lambda a: F.softshrink(a, 0.7), [x(2, 3)], [x(3, 67)])
    function("threshold", lambda a: F.threshold(a, 0.3, -2), [x(2, 3)], [x(3, 67)])
    function("far mish, logsigmoid", lambda a: (F.mish(a * 64), F.logsigmoid(a * 64)), [x(300)])


def conv_rows() -> None:
    layer("Conv1d", lambda: nn.Conv1d(2, 3, 3), x(2, 2, 5), x(2, 3), x(0, 2, 5), x(3, 2, 71))
    layer("Conv1d all options", lambda: nn.Conv1d(4, 6, 2, 2, 3, 3, 2, False), x(2, 4, 5), x(3, 4, 67))
    layer("Conv1d same", lambda: nn.Conv1d(2, 2, 4, padding="same"), x(2, 2, 5))
    layer("Conv1d circular", lambda: nn.Conv1d(2, 2, 3, padding=2, padding_mode="circular"), x(2, 2, 5), x(2, 5))
    layer("Conv2d", lambda: nn.Conv2d(2, 2, 3, padding=1), x(2, 2, 4, 3), x(2, 1, 1), x(0, 2, 4, 3), x(2, 2, 9, 35))
    layer("Conv2d first", lambda: nn.Conv2d(1, 16, 3, padding=1), x(5, 1, 28, 28), x(2, 1, 45, 51))
    layer("Conv2d wide", lambda: nn.Conv2d(17, 35, 3, padding=1), x(1, 17, 7, 5), x(5, 17, 14, 14))
    layer("Conv2d deep", lambda: nn.Conv2d(131, 113, 3), x(2, 131, 15, 14))
    layer("Conv2d 1x1", lambda: nn.Conv2d(5, 19, 1), x(1, 5, 1, 2), x(3, 5, 7, 9))
    layer("Conv2d 1x1 strided", lambda: nn.Conv2d(3, 5, 1, 2, 1), x(1, 3, 2, 3), x(3, 3, 8, 21))
    layer("Conv2d 5x5 strided", lambda: nn.Conv2d(3, 9, 5, 2, 2), x(2, 3, 1, 2), x(3, 3, 18, 37))
    layer("Conv2d padded past the kernel", lambda: nn.Conv2d(1, 2, 2, padding=3), x(2, 1, 2, 3), x(2, 1, 5, 17))
    layer("Conv2d depthwise", lambda: nn.Conv2d(3, 6, 3, groups=3), x(1, 3, 3, 4), x(2, 3, 11, 19))
    layer(
        "Conv2d all options",
        lambda: nn.Conv2d(4, 2, (2, 3), (2, 1), (1, 2), (1, 2), 2, False),
        *[x(1, 4, 4, 3), x(3, 4, 13, 21)],
    )
    layer("Conv2d same", lambda: nn.Conv2d(1, 2, (2, 3), padding="same", dilation=(3, 2)), x(2, 1, 4, 5))
    layer("Conv2d reflect", lambda: nn.Conv2d(1, 2, 3, padding=(1, 2), padding_mode="reflect"), x(2, 1, 3, 4))
    layer("Conv2d replicate", lambda: nn.Conv2d(1, 2, 3, padding="same", padding_mode="replicate"), x(1, 3, 4))
    layer("ConvTranspose2d", lambda: nn.ConvTranspose2d(2, 3, 2), x(2, 2, 2, 3), x(2, 1, 1), x(0, 2, 2, 3))
    layer("ConvTranspose2d wide", lambda: nn.ConvTranspose2d(17, 9, 4, 2, 1), x(3, 17, 7, 9))
    layer("ConvTranspose2d dilated", lambda: nn.ConvTranspose2d(1, 2, 2, output_padding=1, dilation=2), x(2, 1, 2, 3))
    layer(
        "ConvTranspose2d all options",
        lambda: nn.ConvTranspose2d(4, 2, (2, 3), (3, 2), (1, 2), (2, 1), 2, False, (1, 2)),
        *[x(1, 4, 2, 3), x(3, 4, 5, 19)],
    )
    function("conv1d", F.conv1d, [x(2, 2, 4), x(3, 2, 2), x(3)])
    function("conv2d", F.conv2d, [x(2, 2, 3, 3), x(2, 2, 2, 2), x(2)])
    function("conv_transpose2d", F.conv_transpose2d, [x(2, 2, 2, 2), x(2, 3, 2, 2), x(3)])
    layer("Conv3d", lambda: nn.Conv3d(2, 2, 2), x(2, 2, 3, 2, 3), x(2, 2, 2, 2), x(0, 2, 3, 2, 3), x(2, 2, 5, 7, 19))
    layer(
        "Conv3d all options",
        lambda: nn.Conv3d(4, 2, (3, 1, 2), (2, 1, 3), (2, 0, 1), (2, 1, 1), 2, False),
        x(2, 4, 6, 2, 7),
    )
    layer("Conv3d same", lambda: nn.Conv3d(1, 2, (2, 3, 2), padding="same", padding_mode="replicate"), x(1, 1, 3, 4, 2))
    layer("ConvTranspose1d", lambda: nn.ConvTranspose1d(2, 3, 3), x(2, 2, 4), x(2, 1), x(0, 2, 4))
    layer(
        "ConvTranspose1d all options",
        lambda: nn.ConvTranspose1d(4, 6, 3, 3, 2, 1, 2, False, 2),
        x(1, 4, 3),
        x(3, 4, 37),
    )
    layer("ConvTranspose3d", lambda: nn.ConvTranspose3d(2, 2, 2), x(2, 2, 2, 1, 2), x(2, 1, 1, 1), x(0, 2, 2, 1, 2))
    layer(
        "ConvTranspose3d all options",
        lambda: nn.ConvTranspose3d(4, 6, (3, 1, 2), (2, 1, 3), (1, 0, 1), (2, 0, 1), 2, False, (3, 1, 1)),
        x(2, 4, 3, 2, 5),
    )
    function("conv3d", lambda a, w, b: F.conv3d(a, w, b, padding=1), [x(1, 8, 4, 12, 12), x(8, 8, 3, 3, 3), x(8)])
    function("conv_transpose1d", lambda a, w, b: F.conv_transpose1d(a, w, b, 2, 1), [x(2, 16, 100), x(16, 8, 4), x(8)])
    function(
        "conv_transpose3d", lambda a, w, b: F.conv_transpose3d(a, w, b, 2), [x(1, 16, 3, 9, 9), x(16, 8, 2, 2, 2), x(8)]
    )


def pool_rows() -> None:
    lines = [x(2, 2, 7), x(2, 6), x(0, 2, 7), x(3, 5, 71)]
    planes = [x(1, 2, 5, 6), x(2, 4, 5), x(0, 2, 5, 6), x(2, 3, 14, 14), x(2, 3, 9, 71)]
    layer("MaxPool1d", lambda: nn.MaxPool1d(2), *lines)
    layer("MaxPool1d all options", lambda: nn.MaxPool1d(3, 2, 1, 2, ceil_mode=True), *lines)
    layer("MaxPool2d", lambda: nn.MaxPool2d(2), *planes, x(9, 16, 28, 28))
    layer("MaxPool2d overlapping", lambda: nn.MaxPool2d(3, 2, 1), *planes)
    layer("MaxPool2d ceil", lambda: nn.MaxPool2d(2, padding=1, ceil_mode=True), *planes)
    layer("MaxPool2d all options", lambda: nn.MaxPool2d((2, 3), (1, 2), (1, 0), (2, 1), ceil_mode=True), *planes)
    layer("AvgPool1d", lambda: nn.AvgPool1d(2), *lines)
    layer("AvgPool1d all options", lambda: nn.AvgPool1d(3, 2, 1, True, False), *lines)
    layer("AvgPool2d", lambda: nn.AvgPool2d(2), *planes, x(9, 16, 28, 28))
    layer("AvgPool2d ceil", lambda: nn.AvgPool2d(3, 2, 1, True), *planes)
    layer("AvgPool2d all options", lambda: nn.AvgPool2d((2, 3), (1, 2), (0, 1), True, False), *planes)
    layer("AdaptiveAvgPool1d", lambda: nn.AdaptiveAvgPool1d(4), *lines)
    layer("AdaptiveAvgPool2d", lambda: nn.AdaptiveAvgPool2d((3, 7)), *planes)
    layer("AdaptiveAvgPool2d global", lambda: nn.AdaptiveAvgPool2d(1), *planes)
    images = x(1, 2, 4, 3), x(0, 2, 4, 3), x(3, 5, 14, 37)
    layer("Upsample", lambda: nn.Upsample(scale_factor=2), *images, x(2, 1, 3), x(1, 1, 2, 2, 3))
    layer("Upsample to a size", lambda: nn.Upsample((7, 3)), *images)
    layer("Upsample by a fraction", lambda: nn.Upsample(scale_factor=1.7), *images, x(1, 2, 1), x(1, 1, 100))
    layer("Upsample linear", lambda: nn.Upsample(scale_factor=2.3, mode="linear"), x(2, 2, 5), x(1, 2, 1), x(3, 5, 67))
    layer("Upsample bilinear", lambda: nn.Upsample((3, 11), mode="bilinear"), *images)
    layer("Upsample trilinear", lambda: nn.Upsample(scale_factor=(1.2, 0.7, 2), mode="trilinear"), x(1, 1, 2, 5, 3))
    layer("Upsample with aligned corners", lambda: nn.Upsample((9, 1), mode="bilinear", align_corners=True), *images)
    volumes = x(1, 2, 3, 4, 3), x(2, 3, 4, 3), x(0, 2, 3, 4, 3), x(2, 3, 6, 9, 19)
    layer("MaxPool3d", lambda: nn.MaxPool3d(2), *volumes)
    layer(
        "MaxPool3d all options",
        lambda: nn.MaxPool3d((2, 3, 2), (1, 2, 2), (1, 1, 0), (2, 1, 1), ceil_mode=True),
        *volumes,
    )
    layer("AvgPool3d", lambda: nn.AvgPool3d(2), *volumes)
    layer("AvgPool3d all options", lambda: nn.AvgPool3d((3, 2, 3), (2, 1, 2), (1, 0, 1), True, False), *volumes)
    layer("AdaptiveAvgPool3d", lambda: nn.AdaptiveAvgPool3d((2, 1, 5)), *volumes)
    layer("AdaptiveMaxPool1d", lambda: nn.AdaptiveMaxPool1d(4), *lines)
    layer("AdaptiveMaxPool2d", lambda: nn.AdaptiveMaxPool2d((3, 7)), *planes)
    layer("AdaptiveMaxPool2d global", lambda: nn.AdaptiveMaxPool2d(1), *planes)
    layer("AdaptiveMaxPool3d", lambda: nn.AdaptiveMaxPool3d((2, 1, 5)), *volumes)
    layer("Upsample nearest-exact", lambda: nn.Upsample((7, 5), mode="nearest-exact"), *images)
    layer("Upsample area", lambda: nn.Upsample((3, 11), mode="area"), *images)
    layer("Upsample bicubic", lambda: nn.Upsample(scale_factor=(1.7, 0.8), mode="bicubic"), *images)
    layer(
        "Upsample bicubic with aligned corners",
        lambda: nn.Upsample((9, 5), mode="bicubic", align_corners=True),
        *images,
    )
    layer(
        "Upsample by a recomputed factor",
        lambda: nn.Upsample(scale_factor=1.7, mode="bilinear", recompute_scale_factor=True),
        *images,
    )
    function(
        "interpolate bilinear with antialias",
        lambda a: F.interpolate(a, (5, 2), mode="bilinear", antialias=True),
        [images[0]],
        [images[2]],
    )
    function(
        "interpolate bicubic with antialias",
        lambda a: F.interpolate(a, (5, 2), mode="bicubic", antialias=True),
        [images[0]],
        [images[2]],
    )


def norm_rows() -> None:
    layer("BatchNorm1d", lambda: nn.BatchNorm1d(3), x(4, 3), x(2, 3, 4), x(67, 3), x(3, 3, 37))
    layer("BatchNorm1d wide", lambda: nn.BatchNorm1d(131), x(259, 131))
    layer("BatchNorm1d in evaluation", lambda: nn.BatchNorm1d(3).eval(), x(1, 3), x(0, 3), x(3, 3, 37))
    layer("BatchNorm1d cumulative", lambda: nn.BatchNorm1d(3, 0.01, None, False), x(4, 3))
    layer("BatchNorm1d untracked", lambda: nn.BatchNorm1d(3, track_running_stats=False).eval(), x(4, 3))
    layer("BatchNorm2d", lambda: nn.BatchNorm2d(5, momentum=0.3), x(2, 5, 2, 2), x(1, 5, 3, 1), x(19, 5, 27, 29))
    layer("BatchNorm2d in evaluation", lambda: nn.BatchNorm2d(2, bias=False).eval(), x(2, 2, 2, 2), x(3, 2, 7, 9))
    function(
        "batch_norm",
        lambda a, w, b: F.batch_norm(a, None, None, w, b, training=True),
        *[[x(3, 2, 2), x(2), x(2)], [x(2, 3, 2, 3, 5), x(3), x(3)]],
    )
    layer("LayerNorm", lambda: nn.LayerNorm(4), x(3, 4), x(4), x(2, 2, 4), x(0, 4))
    layer("LayerNorm wide", lambda: nn.LayerNorm(131), x(3, 131), x(7, 67, 131))
    layer("LayerNorm of planes", lambda: nn.LayerNorm((2, 3), 0.01, bias=False), x(2, 2, 3))
    layer("LayerNorm plain", lambda: nn.LayerNorm(19, elementwise_affine=False), x(2, 19))
    function("layer_norm with only a bias", lambda a, b: F.layer_norm(a, (4,), bias=b), [x(3, 4), x(4)])
    layer("RMSNorm", lambda: nn.RMSNorm(4), x(3, 4), x(4), x(0, 4))
    layer("RMSNorm wide", lambda: nn.RMSNorm(131, 0.01), x(3, 131), x(7, 67, 131))
    layer("RMSNorm plain", lambda: nn.RMSNorm((2, 3), elementwise_affine=False), x(2, 2, 3))
    layer("GroupNorm", lambda: nn.GroupNorm(2, 6), x(2, 6, 2), x(3, 6), x(0, 6, 2), x(17, 6, 27, 29))
    layer("GroupNorm plain", lambda: nn.GroupNorm(3, 3, 0.01, False), x(2, 3, 2, 2), x(2, 3, 37))
    layer("BatchNorm3d", lambda: nn.BatchNorm3d(2), x(2, 2, 2, 1, 3), x(2, 2, 3, 5, 7))
    layer("InstanceNorm1d", lambda: nn.InstanceNorm1d(3), x(2, 3, 7), x(3, 5), x(3, 3, 67))
    layer("InstanceNorm2d", lambda: nn.InstanceNorm2d(3), x(2, 3, 2, 4), x(3, 2, 4), x(2, 3, 14, 19))
    layer(
        "InstanceNorm2d tracking",
        lambda: nn.InstanceNorm2d(2, 0.01, 0.3, True, True),
        x(3, 2, 2, 2),
        x(2, 2, 2),
        x(2, 2, 7, 9),
    )
    layer(
        "InstanceNorm3d in evaluation",
        lambda: nn.InstanceNorm3d(2, affine=True, track_running_stats=True).eval(),
        x(2, 2, 2, 1, 3),
    )
    function("normalize", F.normalize, [x(2, 3)], [x(0, 3)], [x(2, 3, 4)], [x(3, 67)])
    function("normalize by sums", lambda a: F.normalize(a, 1, -1, 2), [x(6, 3)], [x(3, 67)])


def attention_rows() -> None:
    attend = F.scaled_dot_product_attention
    small = [x(2, 3, 2), x(2, 4, 2), x(2, 4, 3)]
    odd = [x(2, 3, 37, 19), x(2, 3, 71, 19), x(2, 3, 71, 5)]
    tall = [x(1, 2, 131, 8), x(1, 2, 67, 8), x(1, 2, 67, 33)]
    square = [x(2, 4, 64, 32)] * 3
    long = [x(2, 201, 5), x(2, 263, 5), x(2, 263, 7)]
    empty = [x(0, 3, 2), x(0, 4, 2), x(0, 4, 3)]
    shared = [x(2, 2, 3, 2), x(1, 1, 3, 2), x(2, 1, 3, 2)]
    no_keys = [x(2, 3, 2), x(2, 0, 2), x(2, 0, 3)]
    function("attention", attend, small, odd, tall, long, [x(3, 2), x(1, 2), x(1, 2)], empty, shared, no_keys)
    function(
        "attention causal", lambda q, k, v: attend(q, k, v, is_causal=True, scale=0.3), small, odd, tall, square, long
    )
    function("attention with a float mask", attend, [*small, x(3, 4)], [*odd, x(2, 1, 37, 71)], [*odd, x(3, 1, 71)])
    # Three quarters are masked, which leaves some short rows with nothing to attend to.
    function("attention with a boolean mask", attend, [*small, m(2, 3, 4)], [*odd, m(37, 71)], [*odd, m(37, 1)])
    function(
        "attention grouped",
        lambda q, k, v: attend(q, k, v, is_causal=True, enable_gqa=True),
        [x(1, 4, 3, 2), x(1, 2, 3, 2), x(1, 2, 3, 2)],
        [x(2, 6, 21, 9), x(2, 2, 21, 9), x(2, 2, 21, 9)],
    )

    heads = nn.MultiheadAttention
    module("MultiheadAttention", lambda: heads(4, 2), lambda net, a: net(a, a, a), [x(3, 2, 4)], [x(3, 4)])
    module(
        "MultiheadAttention fused",
        lambda: heads(4, 2, batch_first=True),
        lambda net, q, k, v, mask, padding: net(q, k, v, padding, False, mask)[0],
        [x(2, 2, 4), x(2, 3, 4), x(2, 3, 4), x(2, 3), x(2, 3)],
        [x(3, 17, 4), x(3, 35, 4), x(3, 35, 4), m(6, 17, 35), m(3, 35)],
        [x(5, 4), x(19, 4), x(19, 4), m(2, 5, 19), m(19)],
    )
    module(
        "MultiheadAttention all options",
        lambda: heads(4, 2, bias=False, kdim=3, vdim=2),
        lambda net, q, k, v, mask, padding: net(q, k, v, padding, True, mask, False),
        [x(2, 2, 4), x(3, 2, 3), x(3, 2, 2), x(4, 2, 3), x(2, 3)],
        [x(17, 3, 4), x(35, 3, 3), x(35, 3, 2), m(17, 35), m(3, 35)],
    )
    module(
        "MultiheadAttention causal",
        lambda: heads(4, 1),
        lambda net, a: net(a, a, a, attn_mask=torch.ones(3, 3).triu(1).bool(), is_causal=True),
        [x(3, 2, 4)],
    )
    encoder = nn.TransformerEncoderLayer
    layer("TransformerEncoderLayer", lambda: encoder(4, 2, 3, 0.0), x(3, 2, 4), x(3, 4), x(19, 3, 4), x(3, 0, 4))
    module(
        "TransformerEncoderLayer all options",
        lambda: encoder(4, 2, 3, 0.2, "gelu", 0.01, True, True, False).eval(),
        lambda net, a, mask, padding: net(a, mask, padding),
        [x(2, 3, 4), x(3, 3), x(2, 3)],
        [x(3, 21, 4), m(21, 21), m(3, 21)],
    )
    decoder, causal = nn.TransformerDecoderLayer, nn.Transformer.generate_square_subsequent_mask
    module(
        "TransformerDecoderLayer",
        lambda: decoder(4, 2, 3, 0.0),
        lambda net, a, b: net(a, b),
        [x(3, 2, 4), x(5, 2, 4)],
        [x(3, 4), x(2, 4)],
    )
    module(
        "TransformerDecoderLayer all options",
        lambda: decoder(4, 2, 3, 0.2, "gelu", 0.01, True, True, False).eval(),
        lambda net, *inputs: net(*inputs),
        [x(1, 2, 4), x(1, 3, 4), x(2, 2), x(2, 3), x(1, 2), x(1, 3)],
        [x(3, 9, 4), x(3, 21, 4), m(9, 9), m(9, 21), m(3, 9), m(3, 21)],
    )
    module(
        "TransformerEncoder",
        lambda: nn.TransformerEncoder(encoder(4, 2, 3, 0.0, "gelu", 0.01, True, True), 2, nn.RMSNorm(4)),
        lambda net, *inputs: net(*inputs),
        [x(2, 9, 4), m(9, 9), m(2, 9)],
    )
    module(
        "TransformerDecoder",
        lambda: nn.TransformerDecoder(decoder(4, 2, 3, 0.0), 2),
        lambda net, a, b: net(a, b, causal(3, dtype=a.dtype)),
        [x(3, 2, 4), x(5, 2, 4)],
    )
    module(
        "Transformer",
        lambda: nn.Transformer(8, 2, 2, 1, 5, 0.0, "gelu"),
        lambda net, a, b, mask, *masks: net(a, b, mask, causal(3, dtype=a.dtype), *masks),
        [x(5, 2, 8), x(3, 2, 8), x(5, 5), x(3, 5), x(2, 5), x(2, 3), x(2, 5)],
    )


def recurrent_rows() -> None:
    module("LSTM", lambda: nn.LSTM(2, 2), lstm, [x(3, 2, 2)], [x(3, 2)], [x(3, 0, 2)])
    module("LSTM wide", lambda: nn.LSTM(7, 37, batch_first=True), lstm, [x(5, 9, 7)], [x(131, 2, 7)])
    module(
        "LSTM all options",
        lambda: nn.LSTM(2, 1, 2, False, True, 0.5, True).eval(),
        lstm,
        *[[x(2, 3, 2), x(4, 2, 1), x(4, 2, 1)], [x(3, 2), x(4, 1), x(4, 1)]],
    )
    function(
        "lstm_cell",
        lambda a, h, c, *weights: torch.lstm_cell(a, (h, c), *weights),
        [x(3, 2), x(3, 1), x(3, 1), x(4, 2), x(4, 1), x(4), x(4)],
        [x(35, 5), x(35, 19), x(35, 19), x(76, 5), x(76, 19), x(76), x(76)],
    )
    function("gru_cell", torch.gru_cell, [x(3, 2), x(3, 2), x(6, 2), x(6, 2), x(6), x(6)])
    layer("LSTMCell", lambda: nn.LSTMCell(3, 2), x(4, 3), x(3), x(0, 3))
    states = [[x(4, 3), x(4, 2), x(4, 2)], [x(3), x(2), x(2)]]
    module("LSTMCell with a state", lambda: nn.LSTMCell(3, 2, False), lambda net, a, h, c: net(a, (h, c)), *states)
    layer("GRUCell", lambda: nn.GRUCell(3, 2, False), x(4, 3), x(3), x(0, 3))
    module("GRUCell with a state", lambda: nn.GRUCell(3, 2), lambda net, a, h: net(a, h), *[s[:2] for s in states])
    module("LSTM deep", lambda: nn.LSTM(9, 70, 2, bidirectional=True), lstm, [x(7, 35, 9)], [x(33, 9)])
    module("GRU", lambda: nn.GRU(2, 2), lambda net, a: net(a), [x(3, 2, 2)], [x(3, 2)], [x(3, 0, 2)])
    module("GRU wide", lambda: nn.GRU(7, 37, 2, bidirectional=True), lambda net, a: net(a), [x(9, 5, 7)])
    module(
        "GRU all options",
        lambda: nn.GRU(2, 1, 2, False, True, 0.5, True).eval(),
        lambda net, a, h: net(a, h),
        *[[x(2, 3, 2), x(4, 2, 1)], [x(3, 2), x(4, 1)]],
    )
    module("RNN", lambda: nn.RNN(2, 3), lambda net, a: net(a), [x(3, 2, 2)], [x(3, 2)], [x(3, 0, 2)], [x(9, 19, 2)])
    module(
        "RNN all options",
        lambda: nn.RNN(2, 3, 2, "relu", False, True, 0.5, True).eval(),
        lambda net, a, h: net(a, h),
        [x(2, 3, 2), x(4, 2, 3)],
        [x(3, 2), x(4, 3)],
    )
    layer("RNNCell", lambda: nn.RNNCell(3, 2), x(4, 3), x(3), x(0, 3))
    module(
        "RNNCell with a state",
        lambda: nn.RNNCell(3, 2, False, "relu"),
        lambda net, a, h: net(a, h),
        *[s[:2] for s in states],
    )
    module(
        "LSTM packed",
        lambda: nn.LSTM(2, 2, bidirectional=True),
        lambda net, a, h, c: padded(*lstm(net, unsorted(a), h, c)),
        [x(5, 4, 2), x(2, 4, 2), x(2, 4, 2)],
    )
    module(
        "GRU packed",
        lambda: nn.GRU(2, 19, 2, bidirectional=True),
        lambda net, a: padded(*net(unsorted(a))),
        [x(5, 4, 2)],
    )
    module(
        "RNN packed",
        lambda: nn.RNN(2, 3, bidirectional=True),
        lambda net, a, b, c, h: padded(*net(rnn.pack_sequence([a, b, c]), h)),
        [x(4, 2), x(2, 2), x(2, 2), x(2, 3, 3)],
    )
    function("pad_packed_sequence", repadded, [x(3, 4, 2, 2)], [x(3, 3)], [x(11, 9, 19)])
    function("pad_sequence", lambda *each: rnn.pad_sequence(list(each), True, 2), [x(2, 3), x(4, 3)], [x(3), x(0)])


def loss_rows() -> None:
    reals = [[x(2, 3), x(2, 3)], [x(), x()], [x(3, 67), x(3, 67)]]
    none = [x(0, 3), x(0, 3)]
    loss("MSELoss", nn.MSELoss, *reals)
    loss("MSELoss sum", lambda: nn.MSELoss(reduction="sum"), *reals, none)
    loss("L1Loss", nn.L1Loss, *reals)
    loss("L1Loss none", lambda: nn.L1Loss(reduction="none"), *reals, none)
    loss("HuberLoss", nn.HuberLoss, *reals)
    loss("HuberLoss none", lambda: nn.HuberLoss("none", 0.6), *reals, none)
    loss("SmoothL1Loss", lambda: nn.SmoothL1Loss(beta=1.5), *reals)
    loss("SmoothL1Loss at 0", lambda: nn.SmoothL1Loss(reduction="sum", beta=0), *reals, none)

    classes = [[x(6, 3), i(3, 6)], [x(2, 3, 2, 2), i(3, 2, 2, 2)], [x(67, 3), i(3, 67)]]
    others = [[x(3), i(3)], [x(0, 3), i(3, 0)], [x(0, 3, 2), i(3, 0, 2)]]
    soft = [[x(4, 3), p(4, 3)], [x(3), p(3)], [x(2, 3, 2), p(2, 3, 2)]]
    wide = [[x(37, 10), i(10, 37)], [x(259, 131), i(131, 259)], [x(3, 1), i(1, 3)]]
    entropy = nn.CrossEntropyLoss
    loss("CrossEntropyLoss", entropy, *classes, others[0], *soft, *wide)
    loss("CrossEntropyLoss smoothed", lambda: entropy(reduction="sum", label_smoothing=0.2), *others, *soft, *wide)
    loss("CrossEntropyLoss weighted", lambda: entropy(torch.ones(3), label_smoothing=0.1), *classes, *soft)
    loss("CrossEntropyLoss ignoring", lambda: entropy(torch.ones(3), ignore_index=1, label_smoothing=0.1), *classes)
    loss(
        "CrossEntropyLoss none",
        lambda: entropy(torch.ones(3), ignore_index=1, reduction="none", label_smoothing=0.1),
        *classes,
        *others,
    )
    loss("NLLLoss", nn.NLLLoss, *classes, others[0], *wide)
    loss("NLLLoss weighted", lambda: nn.NLLLoss(torch.ones(3), ignore_index=1), *classes)
    loss("NLLLoss none", lambda: nn.NLLLoss(torch.ones(3), ignore_index=1, reduction="none"), *classes, *others)

    loss("BCELoss", nn.BCELoss, [p(2, 3), p(2, 3)], [p(), p()], [p(3, 67), p(3, 67)])
    loss("BCELoss weighted", lambda: nn.BCELoss(torch.ones(3), reduction="none"), [p(2, 3)] * 2, [p(0, 3)] * 2)
    mixed = [[x(2, 3), p(2, 3)], [x(67, 3), p(67, 3)]]
    loss("BCEWithLogitsLoss", nn.BCEWithLogitsLoss, *mixed, [x(), p()])
    loss(
        "BCEWithLogitsLoss weighted",
        lambda: nn.BCEWithLogitsLoss(torch.ones(3), reduction="sum", pos_weight=torch.ones(3)),
        *mixed,
        [x(0, 3), p(0, 3)],
    )
    function("far bce with logits", lambda a, b: F.binary_cross_entropy_with_logits(a * 64, b), [x(300), p(300)])
    loss("KLDivLoss", nn.KLDivLoss, *mixed)
    loss("KLDivLoss batchmean", lambda: nn.KLDivLoss(reduction="batchmean"), *mixed, [x(), p()])
    loss("KLDivLoss of logarithms", lambda: nn.KLDivLoss(reduction="none", log_target=True), *reals, none)


def patch_rows() -> None:
    flat = [x(2, 2, 3, 4), x(2, 3, 2, 2)], [x(1, 2, 1, 1), x(1, 1, 2, 2)], [x(2, 19, 9, 14), x(2, 11, 13, 2)]
    solid = [x(2, 2, 2, 3, 2), x(2, 2, 3, 2, 3)]
    function("grid_sample", lambda a, grid: F.grid_sample(a, grid, "bilinear", "zeros", False), *flat, solid)
    function("grid_sample border", lambda a, grid: F.grid_sample(a, grid, "bilinear", "border", True), *flat, solid)
    function(
        "grid_sample reflection", lambda a, grid: F.grid_sample(a, grid, "bilinear", "reflection", False), *flat, solid
    )
    function("grid_sample nearest", lambda a, grid: F.grid_sample(a, grid, "nearest", "zeros", False), *flat, solid)
    function(
        "grid_sample nearest reflection",
        lambda a, grid: F.grid_sample(a, grid, "nearest", "reflection", True),
        *flat,
        solid,
    )
    function("grid_sample bicubic", lambda a, grid: F.grid_sample(a, grid, "bicubic", "zeros", True), *flat)
    function(
        "grid_sample bicubic reflection", lambda a, grid: F.grid_sample(a, grid, "bicubic", "reflection", False), *flat
    )
    function("affine_grid", lambda a: F.affine_grid(a, [len(a), 1, 9, 14], False), [x(2, 2, 3)])
    function("affine_grid of a volume", lambda a: F.affine_grid(a, [len(a), 1, 2, 1, 3], True), [x(2, 3, 4)])
    layer("Unfold", lambda: nn.Unfold(3, padding=1), x(1, 2, 2, 3), x(2, 2, 3), x(0, 2, 2, 3), x(2, 3, 14, 19))
    layer("Unfold all options", lambda: nn.Unfold((2, 3), (2, 1), (0, 2), (1, 2)), x(2, 2, 4, 3), x(2, 3, 14, 19))
    layer("Fold", lambda: nn.Fold((9, 14), 3, padding=1), x(2, 27, 126), x(9, 126), x(0, 9, 126))
    layer("Fold all options", lambda: nn.Fold((4, 3), (2, 3), (2, 1), (0, 2), (1, 2)), x(2, 12, 6))
    layer("PixelShuffle", lambda: nn.PixelShuffle(2), x(2, 8, 2, 3), x(4, 1, 2), x(2, 1, 4, 2, 1), x(2, 12, 14, 19))
    layer("PixelUnshuffle", lambda: nn.PixelUnshuffle(3), x(2, 2, 3, 6), x(1, 6, 3), x(2, 3, 15, 39))
    layer("Dropout2d in evaluation", lambda: nn.Dropout2d(0.3).eval(), x(2, 3, 2, 2))


def bag_rows() -> None:
    layer("EmbeddingBag", lambda: nn.EmbeddingBag(5, 3), i(5, 2, 4), i(5, 37, 9))
    module(
        "EmbeddingBag sum with offsets",
        lambda: nn.EmbeddingBag(4, 3, mode="sum", padding_idx=-1),
        lambda net, a: net(a, torch.tensor([0, 1, 1, 6, 11])),
        [i(4, 11)],
        [i(4, 40)],
    )
    function("embedding_bag sum", lambda a, w: F.embedding_bag(a, w, mode="sum"), [i(50, 3, 9), x(50, 32)])
    module(
        "EmbeddingBag mean with offsets",
        lambda: nn.EmbeddingBag(4, 3, mode="mean", padding_idx=-1),
        lambda net, a: net(a, torch.tensor([0, 1, 1, 6, 11])),
        [i(4, 11)],
        [i(4, 40)],
    )
    function("embedding_bag mean", lambda a, w: F.embedding_bag(a, w, mode="mean"), [i(50, 3, 9), x(50, 32)])
    module(
        "EmbeddingBag max with offsets",
        lambda: nn.EmbeddingBag(4, 3, mode="max", padding_idx=-1),
        lambda net, a: net(a, torch.tensor([0, 1, 1, 6, 11])),
        [i(4, 11)],
        [i(4, 40)],
    )
    function("embedding_bag max", lambda a, w: F.embedding_bag(a, w, mode="max"), [i(50, 3, 9), x(50, 32)])
    module(
        "EmbeddingBag weighted",
        lambda: nn.EmbeddingBag(4, 3, mode="sum", include_last_offset=True),
        lambda net, a, w: net(a, torch.tensor([0, 2, 7]), w),
        [i(4, 7), x(7)],
    )


def other_loss_rows() -> None:
    signed = [x(2, 3), i(2, 2, 3)], [x(3, 67), i(2, 3, 67)]
    triplets = [x(4, 3)] * 3, [x(3)] * 3, [x(9, 67)] * 3
    loss("PoissonNLLLoss", nn.PoissonNLLLoss, [x(2, 3), p(2, 3)], [x(3, 67), p(3, 67)])
    module(
        "PoissonNLLLoss full",
        lambda: nn.PoissonNLLLoss(False, True, eps=0.1, reduction="none"),
        lambda net, a, b: net(a, b.type_as(a)),
        [p(2, 3), i(5, 2, 3)],
        [p(3, 67), i(5, 3, 67)],
    )
    module(
        "GaussianNLLLoss",
        nn.GaussianNLLLoss,
        lambda net, *inputs: net(*inputs),
        [x(2, 3), x(2, 3), p(2, 3)],
        [x(3, 3), x(3, 3), p(3)],
        [x(3, 67), x(3, 67), p(3, 67)],
    )
    module(
        "GaussianNLLLoss full",
        lambda: nn.GaussianNLLLoss(full=True, eps=0.5, reduction="sum"),
        lambda net, *inputs: net(*inputs),
        [x(9, 19), x(9, 19), p(9, 1)],
    )
    module("SoftMarginLoss", nn.SoftMarginLoss, lambda net, a, b: net(a, (b * 2 - 1).to(a.dtype)), *signed)
    module(
        "HingeEmbeddingLoss",
        lambda: nn.HingeEmbeddingLoss(0.7, reduction="none"),
        lambda net, *inputs: net(*inputs[:-1], inputs[-1] * 2 - 1),
        *signed,
    )
    module(
        "MarginRankingLoss",
        lambda: nn.MarginRankingLoss(0.3),
        lambda net, *inputs: net(*inputs[:-1], inputs[-1] * 2 - 1),
        [x(6), x(6), i(2, 6)],
        [x(3, 67), x(3, 67), i(2, 3, 67)],
    )
    module(
        "CosineEmbeddingLoss",
        lambda: nn.CosineEmbeddingLoss(-0.1),
        lambda net, *inputs: net(*inputs[:-1], inputs[-1] * 2 - 1),
        [x(6, 3), x(6, 3), i(2, 6)],
        [x(3), x(3), i(2)],
        [x(9, 67), x(9, 67), i(2, 9)],
    )
    loss("MultiLabelSoftMarginLoss", nn.MultiLabelSoftMarginLoss, *signed)
    loss(
        "MultiLabelSoftMarginLoss weighted",
        lambda: nn.MultiLabelSoftMarginLoss(torch.ones(3), reduction="none"),
        [x(2, 3), p(2, 3)],
        [x(3), p(3)],
    )
    module("TripletMarginLoss", nn.TripletMarginLoss, lambda net, *inputs: net(*inputs), *triplets)
    module(
        "TripletMarginLoss all options",
        lambda: nn.TripletMarginLoss(0.7, 1, 0.01, True, reduction="sum"),
        lambda net, *inputs: net(*inputs),
        *triplets,
    )
    module(
        "TripletMarginWithDistanceLoss",
        lambda: nn.TripletMarginWithDistanceLoss(
            distance_function=lambda a, b: 1 - F.cosine_similarity(a, b, -1), margin=0.4
        ),
        lambda net, *inputs: net(*inputs),
        *triplets,
    )
    loss("MultiMarginLoss", nn.MultiMarginLoss, [x(4, 3), i(3, 4)], [x(3), i(3)], [x(5, 67), i(67, 5)])
    loss(
        "MultiMarginLoss all options",
        lambda: nn.MultiMarginLoss(2, 0.7, torch.ones(3), reduction="none"),
        [x(4, 3), i(3, 4)],
        [x(3), i(3)],
    )
    module(
        "MultiLabelMarginLoss",
        nn.MultiLabelMarginLoss,
        lambda net, a, b: net(a, b - 1),
        [x(6, 4), i(5, 6, 4)],
        [x(4), i(5, 4)],
        [x(3, 37), i(9, 3, 37)],
    )
    module(
        "CTCLoss",
        nn.CTCLoss,
        lambda net, a, b, cut, counts: net(a.transpose(0, 1).log_softmax(2), b + 1, a.size(1) - cut, counts),
        [x(5, 8, 3), i(2, 5, 3), i(3, 5), i(4, 5)],
        [x(3, 50, 28), i(27, 3, 15), i(9, 3), i(16, 3)],
    )
    module(
        "CTCLoss all options",
        lambda: nn.CTCLoss(2, "none", True),
        lambda net, a, b: net(a.log_softmax(2), b, (5, 2, 4, 0), (2, 3, 0, 1)),
        [x(5, 4, 3), i(2, 6)],
    )
    module(
        "CTCLoss of one sequence",
        lambda: nn.CTCLoss(3, "sum"),
        lambda net, a, b: net(a.log_softmax(1), b, torch.tensor(6), torch.tensor(3)),
        [x(6, 4), i(3, 3)],
    )
    loss(
        "CosineSimilarity",
        nn.CosineSimilarity,
        [x(2, 3), x(2, 3)],
        [x(2, 3, 1), x(3, 4)],
        [x(0, 3), x(0, 3)],
        [x(3, 67), x(3, 67)],
    )
    loss("PairwiseDistance", nn.PairwiseDistance, [x(2, 3), x(2, 3)], [x(3), x(3)], [x(3, 67), x(3, 67)])
    loss("PairwiseDistance all options", lambda: nn.PairwiseDistance(3, 0.1, True), [x(2, 3), x(3)])


def main() -> None:
    warnings.simplefilter("ignore")
    for rows in (
        linear_rows,
        activation_rows,
        conv_rows,
        pool_rows,
        norm_rows,
        attention_rows,
        recurrent_rows,
        loss_rows,
        patch_rows,
        bag_rows,
        other_loss_rows,
    ):
        rows()
    lines = [
        f"{json.dumps(name)}: {json.dumps(row, separators=(',', ':'), allow_nan=False)}" for name, row in ROWS.items()
    ]
    Path(__file__).with_name("table.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
