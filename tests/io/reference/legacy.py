"""Writes the samples of PyTorch's formats from before 1.6 into a folder.

Today's PyTorch writes only one form of them. The others are put together here, and `torch.load` must read them.
"""

import collections
import io
import pickle
import struct
import sys
import tarfile
from pathlib import Path
from typing import Any

import torch
from samples import assert_same, of_each_dtype, plain, views

BASE = torch.arange(12.0)
EARLY = {"weight": BASE.reshape(3, 4), "transposed": BASE.reshape(3, 4).t(), "part": BASE[5:8]}


class Net(torch.nn.Module):
    pass


def dumps(value: object) -> bytes:
    """Without the pickle's first and last instruction, so that it can be a part of another."""
    out = io.BytesIO()
    pickler = pickle.Pickler(out, 2)
    pickler.fast = True  # no memo
    pickler.dump(value)
    return out.getvalue()[2:-1]


def whole(*parts: bytes) -> bytes:
    return b"".join(b"\x80\x02" + part + b"." for part in parts)


def python2_dict(values: list[bytes]) -> bytes:
    """An OrderedDict as Python 2 pickles it: made from a list of pairs, whose keys are 8-bit strings."""
    pairs = (b"](U%c%s%se" % (len(key), key.encode(), value) for key, value in zip(EARLY, values, strict=True))
    return b"ccollections\nOrderedDict\n](" + b"".join(pairs) + b"e\x85R"


def early_parameter(tensor: bytes) -> bytes:
    """Made empty, and then given (data, grad, hooks, requires_grad, volatile)."""
    return b"ctorch.nn.parameter\nParameter\n)R(" + tensor + b"NN\x88\x89tb"


def storage_bytes() -> bytes:
    return struct.pack("<q", len(BASE)) + BASE.numpy().tobytes()


def python2_file() -> bytes:
    def layout(name: str) -> bytes:
        part = ("2", 4, 6) if name == "part" else None
        storage = dumps(("storage", torch.FloatStorage, "1", "cpu", len(BASE), part)) + b"Q"
        return b"(" + storage + dumps(1 if part else 0) + dumps(tuple(EARLY[name].shape)) + dumps(EARLY[name].stride())

    rebuilt = [b"ctorch._utils\n_rebuild_tensor\n" + layout(name) + b"tR" for name in ("weight", "transposed")]
    state = python2_dict([early_parameter(rebuilt[0]), rebuilt[1], b"ctorch\nFloatTensor\n)R" + layout("part") + b"tb"])
    head = [dumps(value) for value in (torch.serialization.MAGIC_NUMBER, 1001, {"little_endian": True})]
    return whole(*head, state, dumps(["1"])) + storage_bytes()


def write_tar(path: Path) -> None:
    tensors = whole(dumps(len(EARLY)))
    for key, (name, tensor) in enumerate(EARLY.items(), 10):
        tensors += whole(dumps((key, 2 if name == "part" else 1, torch.FloatTensor)))
        numbers = [tensor.dim(), *tensor.shape, *tensor.stride(), 1 if name == "part" else 0]
        tensors += struct.pack(f"<{len(numbers)}q", *numbers)
    references = [dumps(str(key)) + b"Q" for key in range(10, 13)]
    files = {
        "sys_info": whole(dumps({"protocol_version": 1000, "little_endian": True})),
        "pickle": whole(python2_dict([early_parameter(references[0]), *references[1:]])),
        "tensors": tensors,
        "storages": whole(dumps(1), dumps((1, "cpu", torch.FloatStorage)))
        + storage_bytes()
        + whole(dumps([(2, 1, 4, 6)])),
    }
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:", format=tarfile.PAX_FORMAT) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mtime = 0.5 if name == "sys_info" else 0  # a fraction takes an extended header
            archive.addfile(member, io.BytesIO(content))
        end = archive.offset + 1024
    path.write_bytes(out.getvalue()[:end])


def main(folder: Path) -> None:
    def save(value: Any, name: str, protocol: int = 2) -> None:
        torch.save(value, folder / name, pickle_protocol=protocol, _use_new_zipfile_serialization=False)

    save({"dtypes": of_each_dtype(), "views": views(), "plain": plain()}, "state.pth")
    odd = {"complex": torch.ones(3, dtype=torch.complex64), "uint16": torch.full((2,), 60000, dtype=torch.uint16)}
    save(collections.OrderedDict(odd, last=torch.nn.Parameter(torch.ones(2))), "foreign.pth", protocol=4)
    save(Net(), "whole_model.pth")
    recorded = (folder / "whole_model.pth").read_bytes()  # it has the script's path
    (folder / "whole_model.pth").write_bytes(recorded.replace(dumps(__file__), dumps("net.py")))
    (folder / "python2.pth").write_bytes(python2_file())
    write_tar(folder / "tar.pth")
    for name in ("python2.pth", "tar.pth"):
        assert_same(dict(torch.load(folder / name, weights_only=False)), EARLY)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
