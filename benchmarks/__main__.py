"""Run the benchmarks on a folder of data sets, and print their tables."""

import argparse
import importlib
import os
import pkgutil
import platform
from pathlib import Path


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    known = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder described in docs/benchmarks.md")
    parser.add_argument(
        "names", nargs="*", help=f"any of {', '.join(known)}, or NAME.part; by default all"
    )
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    for name in arguments.names:
        if name.partition(".")[0] not in known:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(known)}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    for name in arguments.names or known:
        module, _, part = name.partition(".")
        getattr(importlib.import_module(f"benchmarks.{module}"), part or "run")(arguments.data)


if __name__ == "__main__":
    main()
