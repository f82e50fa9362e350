#!/usr/bin/env python3
"""Times two builds of the launcher alternately, to detect performance regressions."""

import argparse
import json
import subprocess
import time

from compare import print_row

# The metric is the median election time for `bench`, and the time from exec to exit for `run`.
CASES = [
    *(
        (f"bench -a {algorithm} --runs {run_count} --rings 1", n)
        for n, run_count in [(8, 41), (64, 21), (256, 5)]
        for algorithm in ["lelann", "chang-roberts", "franklin"]
    ),
    ("run -a chang-roberts", 64),
    ("run -a chang-roberts --simulate", 1_000_000),
    ("run -a franklin --simulate", 1_000_000),
]


def measure_time_ns(launcher: str, arguments: str, n: int, seed: int) -> int:
    command = [launcher, *arguments.split(), f"-n{n}", f"--seed={seed}"]
    if arguments.startswith("bench"):
        results = json.loads(subprocess.check_output([*command, "--json"]))
        return int(results["results"][0]["median_ns"])
    start_ns = time.monotonic_ns()
    subprocess.check_output(command)
    return time.monotonic_ns() - start_ns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", help="the launcher under test")
    parser.add_argument("old", help="the baseline launcher")
    parser.add_argument("--rings", type=int, default=5, help="random rings for each case")
    parser.add_argument("--only", default="", help="run only the cases that contain this text")
    args = parser.parse_args()
    print("| command | n | new | old (new / old) |\n|---|--:|--:|--:|")
    for arguments, n in (case for case in CASES if args.only in case[0]):
        times_ns: dict[str, list[int]] = {"ours": [], "old": []}
        for seed in range(args.rings):
            times_ns["ours"].append(measure_time_ns(args.new, arguments, n, seed))
            times_ns["old"].append(measure_time_ns(args.old, arguments, n, seed))
        print_row(f"`{arguments}`", n, times_ns)


if __name__ == "__main__":
    main()
