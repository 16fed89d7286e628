"""Fails if an #include points the wrong way. Run it in the repository's root.

Usage: check_includes.py FILE...
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each part of the tree, and the other parts that it may include. "seam" is the public headers
# that name no model and no reader. Tests may include anything.
BELOW_BACKENDS = {"seam", "engine", "backends/plan"}
EVERY_BACKEND = "backends/*"
PUBLIC = {"seam", "model headers", "data header", "pretrained header"}
LIBRARY = {"seam", "model headers", "engine", "backends", EVERY_BACKEND, "models"}
FRONT_END = (
    LIBRARY | PUBLIC | {"data", "models/classifier", "models/networks/pretrained"}
)
ALLOWED = {
    "seam": set(),
    "model headers": {"seam"},
    "data header": {"seam"},
    "pretrained header": PUBLIC,
    "engine": {"seam"},
    "data": {"seam", "data header", "engine"},
    "backends/plan": {"seam", "engine"},
    "backends/loader": {"seam", "engine"},
    "backends/cuda": BELOW_BACKENDS | {"backends/reference", "backends/loader"},
    EVERY_BACKEND: BELOW_BACKENDS | {"backends/reference"},
    "backends": BELOW_BACKENDS | {EVERY_BACKEND},
    "models": LIBRARY,
    # These two link with convoy::data.
    "models/classifier": FRONT_END,
    "models/networks/pretrained": LIBRARY | PUBLIC | {"data"},
    "tools": FRONT_END,
    "bindings": FRONT_END,
    "bench": FRONT_END | {"tools"},
    "examples": PUBLIC,
    "docs": PUBLIC,
}
MODEL_HEADERS = {
    "classifier.h",
    "convoy.h",
    "job.h",
    "model.h",
    "networks.h",
    "predictor.h",
}
# It only defines version(), which that header declares.
EXCEPTIONS = {("engine/version.cpp", "include/convoy/convoy.h")}


def part_of(path: Path) -> str:
    top, *folders = path.parent.parts or ["."]
    if top == "include":
        if path.name == "transfer.h":
            return "pretrained header"
        if path.name in ("data.h", "pretrained.h"):
            return f"{path.stem} header"
        return "model headers" if path.name in MODEL_HEADERS else "seam"
    if path.parent == Path("models/networks/pretrained"):
        return path.parent.as_posix()
    if folders and (top == "backends" or (top, folders[0]) == ("models", "classifier")):
        return f"{top}/{folders[0]}"
    return top


def may_include(source: str, target: str) -> bool:
    def names(part: str) -> list[str]:
        return [part, EVERY_BACKEND] if part.startswith("backends/") else [part]

    allowed = next((ALLOWED[name] for name in names(source) if name in ALLOWED), set())
    return source in ("tests", target) or not allowed.isdisjoint(names(target))


def includes(file: Path) -> Iterator[tuple[int, Path]]:
    """Gives each of the project's own headers that the file includes, with its line's number."""
    for number, line in enumerate(file.read_text("utf-8").splitlines(), 1):
        if named := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            for folder in file.parent, Path(), Path("include"):
                if (folder / named[1]).is_file():
                    yield number, Path(os.path.relpath(folder / named[1]))
                    break


def faults(file: Path) -> Iterator[str]:
    for number, header in includes(file):
        source, target = part_of(file), part_of(header)
        if (
            not may_include(source, target)
            and (str(file), str(header)) not in EXCEPTIONS
        ):
            yield f"{file}:{number}: {source} may not include {header}"


if __name__ == "__main__":
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    if found:
        sys.exit("\n".join([*found, f"The rules are at the top of {sys.argv[0]}."]))
    print(f"Includes point the right way in {len(sys.argv) - 1} files.")
