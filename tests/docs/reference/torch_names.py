"""Writes torch_names.json: the documented functions and classes of PyTorch's modules, for names.py."""

import importlib
import inspect
import json
from pathlib import Path

import torch

MODULES = [
    "torch",
    "torch.nn",
    "torch.nn.functional",
    "torch.nn.init",
    "torch.linalg",
    "torch.optim",
    "torch.optim.lr_scheduler",
]


def public_names(module_name: str) -> list[str]:
    module = importlib.import_module(module_name)
    names = []
    for name in getattr(module, "__all__", dir(module)):
        value = getattr(module, name)
        is_ours = (getattr(value, "__module__", None) or "torch").startswith("torch")
        # `torch` has classes for compilers and devices, and `torch.nn.functional` shows what it imports.
        is_function = inspect.isroutine(value) or name in ("Tensor", "Generator", "Size", "no_grad", "enable_grad")
        is_wanted = is_function if module_name in ("torch", "torch.nn.functional") else callable(value)
        is_import = name == "boolean_dispatch" or "torch_function" in name
        if is_ours and is_wanted and value.__doc__ and not is_import and not name.startswith(("_", "sym_")):
            names.append(name)
    return sorted(set(names), key=lambda name: (name.lower(), name))


if __name__ == "__main__":
    lines = [f'"version": "{torch.__version__.partition("+")[0]}"']
    lines += [f'"{module}": {json.dumps(" ".join(public_names(module)))}' for module in MODULES]
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
