"""Lists the public names that no given file uses: api.py DOXYGEN_XML_FOLDER FILES"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def public_names(folder: Path) -> set[str]:
    """The qualified names of classes, functions, variables and enumerators, outside `detail`."""
    names = set()
    for file in folder.glob("*xgrad*.xml"):
        for scope in ElementTree.parse(file).iter("compounddef"):
            if scope.get("kind") == "file" or scope.get("prot") == "private":
                continue
            prefix = scope.findtext("compoundname", "")
            members = [member for member in scope.iter("memberdef") if member.get("prot") != "private"]
            names |= {prefix} | {f"{prefix}::{name.text}" for member in members for name in member.iter("name")}
    return {name for name in names if re.fullmatch(r"[\w:]+", name) and "detail" not in name}


def main() -> int:
    used = {word for file in sys.argv[2:] for word in re.findall(r"\w+", Path(file).read_text())}
    names = public_names(Path(sys.argv[1]))
    missing = sorted(name for name in names if name.rpartition("::")[2] not in used)
    print(*missing, f"{len(missing)} of {len(names)} public names are unused", sep="\n")
    return bool(missing) or not names


if __name__ == "__main__":
    sys.exit(main())
