"""Time pcqa's metrics, readers and commands, and print Markdown tables."""

import argparse
import platform
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import pcqa
from benchmarks.cases import CASES, Case
from benchmarks.inputs import Inputs
from benchmarks.measure import CaseError, CaseRunner
from benchmarks.yardstick import measure_yardstick
from pcqa.runtime.resources import get_thread_count

COLUMNS = "case", "cold", "command", "wall s", "MB", "library, first", "library, further", "library MB"
LEGEND = """\
Times are CPU time in yardsticks (see benchmarks/README.md), except `wall s`. `cold` includes compilation, and
`command` is the fastest warm run. `library, first` runs from the start of Python to the first result, and
`library, further` is one more cloud. `MB` is the peak of the largest process."""


def main() -> int:
    options = _parse_arguments()
    cases = [case for case in CASES if any(fnmatchcase(case.name, pattern) for pattern in options.cases)]
    if options.list:
        print("\n".join(f"{case.name:28}pcqa {case.command[:80]}" for case in cases))
        return 0
    if not cases:
        sys.exit("no case matches: see --list")
    yardstick = options.yardstick or measure_yardstick()
    print(f"pcqa {pcqa.__version__}, {platform.machine()}, {get_thread_count()} cores.", end=" ")
    print(f"One yardstick is {yardstick:.2f} CPU seconds.\n{LEGEND}")
    failure_count = 0
    with tempfile.TemporaryDirectory(prefix="pcqa-benchmarks-") as directory:
        runner = CaseRunner(Path(directory))
        sizes = [0] if options.cloud else sorted(options.sizes)
        for size in sizes:
            inputs = Inputs(Path(directory, str(size)), size, options.cloud)
            is_smallest = size == sizes[0]
            print(f"\n### {len(inputs.cloud):,} points\n\n| {' | '.join(COLUMNS)} |\n| --- |{' ---: |' * 7}")
            for case in cases:
                if case.smallest_only and not (is_smallest and len(inputs.cloud) <= 100_000):
                    continue
                try:
                    cells = _measure_case(
                        runner, case, inputs, yardstick, options.cold and is_smallest, options.repeats
                    )
                except CaseError as error:
                    cells = [f"failed: {error}"]
                    failure_count += 1
                print(f"| {' | '.join([case.name, *cells, *[''] * (7 - len(cells))])} |", flush=True)
    return int(failure_count > 0)


def _measure_case(
    runner: CaseRunner, case: Case, inputs: Inputs, yardstick: float, cold: bool, repeats: int
) -> list[str]:
    if cold:
        runner.delete_compiled_code()
    first_run = runner.measure_command(case, inputs)
    warm = min(runner.measure_command(case, inputs) for _ in range(repeats))
    cells = [f"{first_run.cpu_seconds / yardstick:.1f}" if cold else "", f"{warm.cpu_seconds / yardstick:.2f}"]
    cells += [f"{warm.wall_seconds:.2f}", f"{warm.megabytes:.0f}"]
    if case.call:
        runs = [runner.measure_library(case, inputs) for _ in range(repeats)]
        first, further, megabytes = map(min, zip(*runs, strict=True))
        cells += [f"{first / yardstick:.2f}", f"{further / yardstick:.3f}", f"{megabytes:.0f}"]
    return cells


def _parse_arguments() -> argparse.Namespace:
    def parse_sizes(text: str) -> list[int]:
        return [int(float(size.replace("k", "e3").replace("M", "e6"))) for size in text.split(",")]

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", default=["*"], help="names or patterns, such as 'read:*' (default: all)")
    add("--list", action="store_true", help="list the cases and exit")
    add("--sizes", type=parse_sizes, default="10k,800k,8M", help="point counts (default: %(default)s)")
    add("--cloud", type=Path, help="use this cloud instead of the generated ones")
    add("--repeats", type=int, default=1, help="the number of warm runs, of which the fastest counts (default: 1)")
    add("--no-cold", dest="cold", action="store_false", help="skip the cold run at the smallest size")
    add("--yardstick", type=float, metavar="SECONDS", help="use this yardstick instead of measuring one")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
