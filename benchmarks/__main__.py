"""Runs the benchmarks named on the command line, or all, and fails if a target is missed."""

import os
import sys

from tests.support.offline import offline_environment

_offline = offline_environment()
os.environ.clear()
os.environ.update(_offline)


def main() -> int:
    from benchmarks import bill, burst, busy, calls, cold_start, memory, organization, table, varied

    benchmarks = {"varied": varied, "busy": busy, "burst": burst, "memory": memory}
    benchmarks |= {"calls": calls, "cold-start": cold_start, "table": table, "bill": bill}
    benchmarks |= {"organization": organization}
    names = sys.argv[1:] or list(benchmarks)
    if unknown := set(names) - benchmarks.keys():
        sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from {', '.join(benchmarks)}.")
    missed = 0
    for name in names:
        print(f"\n{name}", flush=True)
        for figure in benchmarks[name].run():
            missed += not figure.met
            print(f"  {figure}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
