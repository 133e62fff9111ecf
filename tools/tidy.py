"""Runs clang-tidy over sources and the headers that they include: tidy.py BUILD_FOLDER FILES

Most of clang-tidy's time goes into the system's headers, whatever the file. So sources that are compiled with the
same flags are checked as one unit, and only those whose private names clash are set apart.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def is_program(file: Path) -> bool:
    return re.search(r"^int main\(", file.read_text(), re.MULTILINE) is not None


def inclusion(file: Path, number: int) -> str:
    """The lines that include a file. A program goes into a namespace of its own, after the headers that it includes."""
    if not is_program(file):
        return f'#include "{file}"\n'
    text = file.read_text()
    headers = re.findall(r"^#include (<.*>)", text, re.MULTILINE)
    headers += [f'"{file.parent / name}"' for name in re.findall(r'^#include "(.*\.hpp)"', text, re.MULTILINE)]
    shared = "namespace bench { using namespace ::bench; }" if "namespace bench {" in text else ""
    lines = [f"#include {header}" for header in headers] + [f"namespace program{number} {{ {shared}"]
    return "\n".join([*lines, f'#include "{file}"', "}\n"])


@dataclass
class Unit:
    """Files that are checked together."""

    flags: tuple[str, ...]
    files: list[Path]

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        """Runs `command SOURCE -- FLAGS` on one source that includes all the files."""
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as source:
            is_alone = len(self.files) == 1
            lines = (f'#include "{file}"\n' if is_alone else inclusion(file, i) for i, file in enumerate(self.files))
            source.writelines(lines)
            source.flush()
            arguments = [*command, f"--config-file={ROOT / '.clang-tidy'}", source.name, "--", *self.flags]
            if not is_alone and any(map(is_program, self.files)):
                arguments.append("-Wno-return-type")  # only the real `main` may leave out its `return`
            return subprocess.run(arguments, capture_output=True, text=True, check=False)


def compile_flags(build: Path) -> dict[Path, tuple[str, ...]]:
    """Each source's flags, without the compiler, the input and the output."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"])] = tuple(word for word in words[1 : words.index("-o")] if word != "-Werror")
    return flags


def plan(build: Path, wanted: list[Path]) -> list[Unit]:
    """Groups the files by their top folder and their flags, largest group first."""
    flags = compile_flags(build)
    groups: dict[tuple[str, tuple[str, ...]], list[Path]] = defaultdict(list)
    included = {name for file in wanted for name in re.findall(r"#include .*?(\w+\.hpp)", file.read_text())}
    for file in wanted:
        if file.suffix == ".inc" or file.name in included:
            continue
        if file.suffix == ".inl":
            file = next((source for source in flags if build in source.parents and source.stem == file.stem), file)
        # A header, or a source outside the build, takes the flags of the source nearest to it.
        nearest = file if file in flags else max(flags, key=lambda source: len(os.path.commonpath([source, file])))
        parts = file.relative_to(ROOT).parts
        alone = build in file.parents or (parts[0] == "tests" and is_program(file))
        folder = str(file) if alone else "/".join(parts[: 2 if parts[0] == "tests" else 1])
        groups[folder, flags[nearest]].append(file)
    units = [Unit(key[1], sorted(files)) for key, files in groups.items()]
    return sorted(units, key=lambda unit: -sum(file.stat().st_size for file in unit.files))


def check(unit: Unit) -> list[str]:
    """The findings in a unit. If its files do not compile together, those in the way are checked afterwards."""
    result = unit.run("clang-tidy", "--quiet")
    broken = set(re.findall(r"^(\S+?):\d+:\d+: error: .*\[clang-diagnostic-error\]", result.stdout, re.MULTILINE))
    if broken and len(unit.files) > 1:
        apart = [file for file in unit.files[1:] if str(file) in broken] or unit.files[len(unit.files) // 2 :]
        rest = [file for file in unit.files if file not in apart]
        return check(Unit(unit.flags, rest)) + check(Unit(unit.flags, apart))
    if result.returncode == 0:
        return []
    return re.split(r"^(?=\S+:\d+:\d+: error: )", result.stdout or result.stderr, flags=re.MULTILINE)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    units = plan(build, [Path(name).resolve() for name in sys.argv[2:]])
    seen = {""}
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))) as pool:
        for findings in pool.map(check, units):
            for finding in findings:
                text = finding.replace(f"{build}/include/xgrad/", "").replace(f"{ROOT}/", "")
                headline = text.partition("\n")[0]
                if headline not in seen:
                    seen.add(headline)
                    print(text, end="", flush=True)
    print(f"clang-tidy: {len(seen) - 1} findings in {sum(len(unit.files) for unit in units)} files")
    return len(seen) > 1


if __name__ == "__main__":
    sys.exit(main())
