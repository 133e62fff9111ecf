"""Writes the sample files of this folder with PyTorch, NumPy and safetensors, or checks files that xgrad wrote.

samples.py write FOLDER
samples.py check FOLDER
"""

import argparse
import collections
import gzip
import io
import struct
import sys
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import safetensors
import safetensors.torch
import torch

DTYPES = ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def counting(dtype: str) -> torch.Tensor:
    return torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))


def of_each_dtype() -> dict[str, torch.Tensor]:
    return {name: counting(name) for name in DTYPES} | {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}


def views() -> dict[str, torch.Tensor]:
    base = torch.arange(12.0).reshape(3, 4)
    return {"base": base, "transposed": base.t(), "corner": base[1:, ::2], "expanded": base[0].expand(2, 4)}


def plain() -> dict[str | int, object]:
    integers = [0, 255, 256, -1, 2**31, -(2**63), 2**63 - 1]
    return {"none": None, "flag": True, "integers": integers, "pair": (0.9, -1e-300), "text": "größe", 0: {}, "0": []}


def exotic() -> dict[str, object]:
    """Every storage here has 48 bytes, which the fuzzer counts on."""
    tagged = torch.ones(12)
    tagged.note = "an attribute"
    return {
        "parameter": torch.nn.Parameter(torch.ones(12)),
        "tagged": tagged,
        "int8": torch.full((48,), -3, dtype=torch.int8),
        "int16": torch.full((24,), -300, dtype=torch.int16),
        "uint16": torch.full((24,), 60000, dtype=torch.uint16),
        "ordered": collections.OrderedDict(b=1, a=2),
        "default": collections.defaultdict[int, object](dict, {3: 4}),
        "counter": collections.Counter([30, 30]),
        "set": {7},
        "size": torch.Size([2, 3]),
        "dtype": torch.float16,
        "device": torch.device("cuda:1"),
        "version": torch.torch_version.TorchVersion("2.0"),
        "bytes": b"\x00\xff",
        "accuracy": np.float64(0.75),
        "array": np.asfortranarray(np.arange(6, dtype=">u4").reshape(2, 3)),
        "views": views(),
        "plain": plain(),
    }


class Accelerated:
    """Pickles as `Tensor.__reduce_ex__` does on XLA: today, or with a NumPy array as it once did."""

    def __init__(self, through_numpy: bool) -> None:
        self.through_numpy = through_numpy

    def __reduce__(self) -> tuple[object, ...]:
        if self.through_numpy:
            return torch._utils._rebuild_device_tensor_from_numpy, (np.ones(12, "f4"), torch.bfloat16, "xla:0", False)
        return torch._utils._rebuild_device_tensor_from_cpu_tensor, (torch.ones(12), torch.float32, "xla:0", True)


def stand_ins() -> dict[str, object]:
    """What `weights_only=True` reads, though a `State` has no such kind."""
    keys = [(1, "a"), (2,), 0.5, 3.0, None, "None", True, 2**64, torch.float32, b"x"]
    return {
        "weight": torch.ones(12),
        "generator": np.random.default_rng(0).bit_generator.state,
        "integers": [2**63, 2**64 - 1, -(2**63) - 1, -(2**71), 2**31, -5],
        "keys": {key: i for i, key in enumerate(keys)},
        "bytearrays": [bytearray(b"\x00\xff"), bytearray()],
        "set": {7},
        "flags": (True, False),
        "complex": 1 + 2j,
        "constants": [torch.complex64, torch.strided, torch.per_tensor_affine],
        "storage": torch.ones(48, dtype=torch.uint8).untyped_storage(),
        "xla": Accelerated(through_numpy=False),
    }


def unknowns() -> dict[str, object]:
    """Each of these becomes none."""
    cycle: list[object] = []
    cycle.append(cycle)
    too_large = torch.full((6,), 2**63, dtype=torch.uint64)
    return {
        "path": PurePosixPath("runs/1"),
        "args": argparse.Namespace(lr=1),
        "generator": np.random.default_rng(0),
        "class": torch.nn.ReLU,
        "method": Accelerated.__reduce__,
        "deque": collections.deque([1]),
        "range": range(3),
        "strings": np.array(["a"]),
        "objects": np.array([None]),
        "date": np.datetime64("2020-01-01"),
        "masked": np.ma.masked_array([1.0], [True]),
        "complex": torch.ones(6, dtype=torch.complex64),
        "float8": torch.ones(48, dtype=torch.float8_e4m3fn),
        "sparse": torch.eye(1).to_sparse(),
        "meta": torch.ones(1, device="meta"),
        "nine dimensions": torch.ones([1] * 9),
        "too large": too_large,
        "its view": too_large[1:],
        "integer": 2**4000,
        "cycle": cycle,
    }


def saved(state: object, protocol: int = 2) -> bytes:
    file = io.BytesIO()
    torch.save(state, file, pickle_protocol=protocol)
    return file.getvalue()


def members(state: object, protocol: int = 2) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(saved(state, protocol))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    """Deflated, and with zip64 records however small it is."""
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 0  # type: ignore[misc]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    zipfile.ZIP64_LIMIT = limit  # type: ignore[misc]


def write_pytorch(folder: Path) -> None:
    torch.save({"dtypes": of_each_dtype(), "views": views(), "plain": plain()}, folder / "state.pt")
    for protocol in (2, 5):
        files = members(exotic(), protocol)
        write_zip(folder / f"exotic{protocol}.pt", files)
        (folder / f"exotic{protocol}.pickle").write_bytes(files["archive/data.pkl"])

    torch.load(io.BytesIO(saved(stand_ins())), map_location="cpu", weights_only=True)
    for protocol in (1, 2, 3, 4):
        state = stand_ins() | {"old xla": Accelerated(through_numpy=True), "version": torch.__version__}
        files = members(state | {"unknown": unknowns(), "last": torch.ones(12)}, protocol)
        write_zip(folder / f"foreign{protocol}.pt", files)
        if protocol == 1:
            (folder / "foreign1.pickle").write_bytes(files["archive/data.pkl"])

    # A GPU's file differs in the name of the device, and a big-endian machine's in the order of the bytes.
    files = members(counting("float32"))
    files["archive/data.pkl"] = files["archive/data.pkl"].replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0")
    files |= {"archive/byteorder": b"big", "archive/data/0": np.arange(6, dtype=">f4").tobytes()}
    write_zip(folder / "big_endian_gpu.pt", files)
    assert torch.load(folder / "big_endian_gpu.pt", map_location="cpu").equal(counting("float32"))

    torch.save(torch.nn.Linear(1, 1), folder / "whole_model.pt")
    torch.save({"run": [argparse.Namespace(lr=1)]}, folder / "namespace.pt")
    torch.save(torch.ones(1), folder / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save(torch.eye(1).to_sparse(), folder / "sparse.pt")
    torch.save(torch.ones(1, dtype=torch.complex64), folder / "complex.pt")
    # Without its debug records, which hold paths.
    script = io.BytesIO()
    torch.jit.save(torch.jit.script(torch.nn.Identity()), script)
    with zipfile.ZipFile(script) as archive:
        write_zip(
            folder / "script.pt", {name: archive.read(name) for name in archive.namelist() if "debug" not in name}
        )


def write(folder: Path) -> None:
    torch.manual_seed(0)
    write_pytorch(folder)
    safetensors.torch.save_file(of_each_dtype(), folder / "dtypes.safetensors", {"format": "pt"})
    arrays = {name: tensor.numpy() for name, tensor in of_each_dtype().items() if name != "bfloat16"}
    np.savez(folder / "dtypes.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    odd = {"a": np.array(["a"]), "b": np.array([None]), "c": np.zeros(1, [("x", "f4")]), "d": np.array([2**63], "u8")}
    np.savez_compressed(folder / "foreign.npz", allow_pickle=True, **odd, last=arrays["float32"])
    float8 = torch.ones(5, dtype=torch.float8_e5m2)
    safetensors.torch.save_file({"a": float8, "last": counting("bool")}, folder / "foreign.safetensors")
    np.save(folder / "float32.npy", arrays["float32"])
    np.save(folder / "fortran_big_endian.npy", np.asfortranarray(np.arange(-12, 12, dtype=">i2").reshape(2, 3, 4)))
    np.save(folder / "strings.npy", np.array(["a"]))
    np.save(folder / "records.npy", np.zeros(1, dtype=[("x", "f4")]))
    with (folder / "version3.npy").open("wb") as file:
        np.lib.format.write_array(file, arrays["float64"], version=(3, 0))
    (folder / "float32.idx").write_bytes(struct.pack(">HBBII6f", 0, 0x0D, 2, 2, 3, *range(6)))
    (folder / "gzipped.idx").write_bytes(gzip.compress(struct.pack(">HBBII6B", 0, 8, 2, 2, 3, *range(6)), mtime=0))


def assert_same(actual: dict[str, torch.Tensor], expected: dict[str, torch.Tensor]) -> None:
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def check(folder: Path) -> None:
    for mapped in (False, True):
        state = torch.load(folder / "state.pt", weights_only=True, mmap=mapped)
        assert_same(state["dtypes"], of_each_dtype())
        assert_same(state["views"], views())
        assert repr(state["plain"]) == repr(plain())
        assert [view.stride() for view in state["views"].values()] == [view.stride() for view in views().values()]
        assert len({view.untyped_storage().data_ptr() for view in state["views"].values()}) == 1
        assert all(tensor.data_ptr() % 64 == 0 for tensor in state["dtypes"].values())
    with zipfile.ZipFile(folder / "state.pt") as archive:
        assert archive.testzip() is None

    assert_same(safetensors.torch.load_file(folder / "dtypes.safetensors"), of_each_dtype())
    for name in ("dtypes.safetensors", "no_metadata.safetensors"):
        with safetensors.safe_open(folder / name, "pt") as file:
            assert file.metadata() == {"format": "pt"}
    expected = {name: tensor for name, tensor in of_each_dtype().items() if name != "bfloat16"}
    for name in ("dtypes.npz", "compressed.npz"):
        assert_same({key: torch.from_numpy(array) for key, array in np.load(folder / name).items()}, expected)
    assert torch.from_numpy(np.load(folder / "transposed.npy")).equal(views()["transposed"])
    assert len(np.load(folder / "nothing.npz")) == 0


if __name__ == "__main__":
    for action in sys.argv[1].split(","):
        {"write": write, "check": check}[action](Path(sys.argv[2]))
