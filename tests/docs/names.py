"""Writes docs/names.md, or checks that it is current: names.py write|check COMPILER INCLUDE_FOLDER

The compiler says which of PyTorch's names xgrad has: each gets a using-declaration, which is an error if it has not.
"""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs/names.md"

# Where a module's names are looked for. The first is its counterpart.
SCOPES = {
    "torch": ["", "Tensor::", "nn::", "linalg::"],
    "torch.nn": ["nn::"],
    "torch.nn.functional": ["nn::", ""],
    "torch.nn.init": ["nn::init::"],
    "torch.linalg": ["linalg::", ""],
    "torch.optim": ["optim::"],
    "torch.optim.lr_scheduler": ["schedule::"],
}

# Ours, and the names in PyTorch that it stands for.
RENAMED = {
    "torch": {
        "abs": "absolute",
        "acos": "arccos",
        "acosh": "arccosh",
        "asin": "arcsin",
        "asinh": "arcsinh",
        "atan": "arctan",
        "atan2": "arctan2",
        "atanh": "arctanh",
        "cat": "concat concatenate",
        "clamp": "clip",
        "div": "divide true_divide",
        "EnableGradGuard": "enable_grad",
        "from_blob": "frombuffer from_numpy",
        "ge": "greater_equal",
        "gt": "greater",
        "io::load": "load",
        "io::save": "save",
        "le": "less_equal",
        "linalg::inv": "inverse",
        "linalg::pinv": "pinverse",
        "lt": "less",
        "movedim": "moveaxis",
        "mul": "multiply",
        "ne": "not_equal",
        "neg": "negative",
        "NoGradGuard": "no_grad",
        "outer": "ger",
        "Shape": "Size",
        "sub": "subtract",
        "Tensor::expand": "broadcast_to",
        "Tensor::flatten": "ravel",
        "tensor": "as_tensor asarray",
        "transpose": "swapaxes swapdims",
        "trapezoid": "trapz",
        "trunc": "fix",
    },
    "torch.nn": {
        "nn::Module::register_buffer": "Buffer",
        "nn::Module::register_parameter": "Parameter",
        "nn::Upsample": "UpsamplingBilinear2d UpsamplingNearest2d",
    },
    "torch.nn.functional": {"nn::interpolate": "upsample upsample_bilinear upsample_nearest"},
    "torch.optim.lr_scheduler": {"schedule::Scheduler": "LRScheduler"},
}

# We have these names, but for something else.
UNRELATED = {("torch", "cond"), ("torch", "svd")}

INTRODUCTION = """\
# PyTorch's names in xgrad

The documented functions and classes of PyTorch {version}, and where each is in the namespace `xgrad`. A shared name may
lack [some options](differences.md). [tests/docs/names.py](../tests/docs/names.py) writes this page from the headers.
"""


def declared(names: set[str], compiler: str, include: str) -> set[str]:
    """Those of the names, given within `xgrad`, that its headers declare."""
    ordered = sorted(names)
    lines = []
    for number, name in enumerate(ordered):
        owner = name.rpartition("::")[0]
        is_member = owner.rpartition("::")[2][:1].isupper()
        opening = f"struct Probe{number} : xgrad::{owner}" if is_member else f"namespace probe{number}"
        lines.append(f"{opening} {{ using xgrad::{name}; }};")
    source = "#include <xgrad/xgrad.hpp>\n#line 1\n" + "\n".join(lines)
    version = subprocess.check_output([compiler, "--version"], text=True)
    flags = ["-ferror-limit=0", "-fno-spell-checking"] * ("clang" in version)
    command = [compiler, "-std=c++20", "-fsyntax-only", *flags, "-I", include, "-x", "c++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr
    refused = {int(line) for line in re.findall(r"^<stdin>:(\d+):\d+: error", errors, re.MULTILINE)}
    if not refused:
        sys.exit(f"the compiler did not get as far as the names:\n{errors}")
    return {name for line, name in enumerate(ordered, 1) if line not in refused}


def paragraph(title: str, items: list[str]) -> str:
    text = textwrap.fill(f"**{title} ({len(items)}):** {', '.join(items)}", 120, break_long_words=False)
    return f"\n{text}\n" if items else ""


def section(module: str, spellings: dict[str, list[str]], ours: set[str]) -> str:
    home = SCOPES[module][0]
    found = {name: next((each for each in options if each in ours), None) for name, options in spellings.items()}
    same = [f"`{name}`" for name, each in found.items() if each == home + name]
    other = [
        f"`{name}` is `{each if '::' in each else 'xgrad::' + each}`"
        for name, each in found.items()
        if each and each != home + name
    ]
    absent = [f"`{name}`" for name, each in found.items() if each is None]
    namespace = f"xgrad::{home}".removesuffix("::")
    parts = (f"In `{namespace}`", same), ("Elsewhere", other), ("Absent", absent)
    return f"\n## {module}\n" + "".join(paragraph(*part) for part in parts)


def page(compiler: str, include: str) -> str:
    torch = json.loads((HERE / "reference/torch_names.json").read_text())
    spellings: dict[str, dict[str, list[str]]] = {}
    for module, scopes in SCOPES.items():
        renamed = {name: ours for ours, names in RENAMED.get(module, {}).items() for name in names.split()}
        spellings[module] = {
            name: [scopes[0] + name, renamed[name]] if name in renamed else [scope + name for scope in scopes]
            for name in torch[module].split()
        } | {name: [] for owner, name in UNRELATED if owner == module}
    wanted = {each for names in spellings.values() for options in names.values() for each in options}
    ours = declared(wanted, compiler, include)
    if stale := [name for renamed in RENAMED.values() for name in renamed if name in wanted - ours]:
        sys.exit(f"RENAMED has names that xgrad lacks: {stale}")
    return INTRODUCTION.format(**torch) + "".join(section(module, spellings[module], ours) for module in SCOPES)


if __name__ == "__main__":
    text = page(sys.argv[2], sys.argv[3])
    if sys.argv[1] == "write":
        PAGE.write_text(text)
    elif PAGE.read_text() != text:
        sys.exit(f"{PAGE} is out of date. Run: python3 {sys.argv[0]} write {sys.argv[2]} {sys.argv[3]}")
