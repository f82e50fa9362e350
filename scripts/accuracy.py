#!/usr/bin/env python3
"""Divides measured times by those of an ideal network, under --delay and --latency."""

import argparse
import json
import subprocess

from compare import ALGORITHMS, ROOT, build_launcher

LATENCY_TABLE = str(ROOT / "examples/ibm-cloud-rtt.csv")
# Maps each row label to the launcher flags and the election count.
CASES = {
    "`--delay 500us`, n = 16": (["--delay=500us", "-n16"], 21),
    "`--delay 5ms`, n = 16": (["--delay=5ms", "-n16"], 3),
    "`--latency`, ten sites": (["--latency", LATENCY_TABLE], 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launcher", help="path to a prebuilt launcher")
    launcher = parser.parse_args().launcher or build_launcher()

    def run_benchmark(flags: list[str], field: str) -> list[int]:
        command = [launcher, "bench", "--json", "--seed=1", "--rings=1", "-a", ",".join(ALGORITHMS)]
        rows = json.loads(subprocess.check_output([*command, *flags]))["results"]
        return [row[field] for row in rows]

    print(f"| | {' | '.join(ALGORITHMS)} |\n|---|{'--:|' * len(ALGORITHMS)}")
    for name, (flags, run_count) in CASES.items():
        predicted_ns = run_benchmark([*flags, "--simulate"], "predicted_ns")
        measured_ns = run_benchmark([*flags, "--warmup=0", f"--runs={run_count}"], "median_ns")
        ratios = (f"{actual / ideal:.3f}" for actual, ideal in zip(measured_ns, predicted_ns))
        print(f"| {name} | {' | '.join(ratios)} |")


if __name__ == "__main__":
    main()
