#!/usr/bin/env python3
"""Times Ringleader and Open MPI on eight test hosts at four sites, and prints a table.

wirefilter delays the links between sites, externally to both. Requires root, Open MPI, and
Debian's vde-switch and vde-wirefilter.
"""

import argparse
import csv
import json
import random
import statistics
import subprocess

from compare import ROOT, build_launcher, build_peers
from testbed import TIMEOUT_S, create_testbed

SITES = ["Dallas", "Frankfurt", "Tokyo", "Sao Paulo"]
HOST_COUNT = 8
MPI_LABEL = "Open MPI, Franklin, random host order"
RINGLEADER_CASES = {
    "`franklin`, the same order": ["-a", "franklin"],
    "`franklin-concurrent`, the same order": ["-a", "franklin-concurrent"],
    "`franklin-concurrent --arrange shortest`": ["-a", "franklin-concurrent", "--arrange=shortest"],
}


def load_delays_ms(scale: float) -> list[list[float]]:
    lines = (ROOT / "examples/ibm-cloud-rtt.csv").read_text().splitlines()
    rows = {row["ms"]: row for row in csv.DictReader(lines[1:])}
    return [[scale * float(rows[a][b] or 0) / 2 for b in SITES] for a in SITES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launcher", help="path to a prebuilt launcher")
    parser.add_argument(
        "--rings", type=int, default=3, help="random orders of hosts and identities"
    )
    parser.add_argument("--runs", type=int, default=3, help="elections on each ring")
    parser.add_argument("--scale", type=float, default=0.1, help="latency multiplier")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    launcher, rng = args.launcher or build_launcher(), random.Random(args.seed)
    times_ns: dict[str, list[int]] = {name: [] for name in [MPI_LABEL, *RINGLEADER_CASES]}
    with create_testbed([host % len(SITES) for host in range(HOST_COUNT)]) as testbed:
        build_peers(testbed.directory, ["mpi"])
        testbed.connect_sites(load_delays_ms(args.scale))
        for _ in range(args.rings):
            hosts = rng.sample(range(HOST_COUNT), HOST_COUNT)
            ids = ",".join(map(str, rng.sample(range(1, HOST_COUNT + 1), HOST_COUNT)))
            # Ranks that never yield would starve wirefilter. A barrier would skew their starts.
            mpi_flags = ["--mca", "mpi_yield_when_idle", "1"]
            mpi_flags += ["-x", f"RING_START_LEAD_MS={round(1000 * args.scale)}"]
            program = [f"{testbed.directory}/mpi", "franklin", str(args.runs), ids]
            mpi_command = [*testbed.build_mpirun_command(hosts), *mpi_flags, *program]
            mpi_result = json.loads(subprocess.check_output(mpi_command, timeout=TIMEOUT_S))
            times_ns[MPI_LABEL].append(mpi_result["median_ns"])
            for name, flags in RINGLEADER_CASES.items():
                command = [launcher, "bench", "--json", "--warmup=0", f"--runs={args.runs}"]
                output = testbed.run_launcher([*command, *flags, "--ids", ids], hosts)
                own_result = json.loads(output)["results"][0]
                if own_result["messages"] != mpi_result["messages"]:
                    raise RuntimeError(f"{name} and Open MPI send different numbers of messages")
                times_ns[name].append(own_result["median_ns"])
    print("| | time | share of Open MPI's time |\n|---|--:|--:|")
    for name, times in times_ns.items():
        ratio = statistics.median(own / mpi_ns for own, mpi_ns in zip(times, times_ns[MPI_LABEL]))
        print(f"| {name} | {statistics.median(times) / 1e6:.1f} ms | {ratio:.2f} |")


if __name__ == "__main__":
    main()
