"""Time lineal and its peers side by side: python -m benchmarks DATA_FOLDER [SUITE ...]"""

import argparse
from importlib import import_module
from pathlib import Path

SUITES = sorted(path.stem for path in Path(__file__).with_name("suites").glob("[a-z]*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/benchmarks.md describes")
    parser.add_argument("suites", nargs="*", default=["softmax"], help=f"any of: {', '.join(SUITES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    print("| Work | lineal | Peers | Result | Target |\n|---|---|---|---|---|")
    for name in arguments.suites:
        for row in import_module(f"benchmarks.suites.{name}").run(arguments.data):
            print(row, flush=True)


if __name__ == "__main__":
    main()
