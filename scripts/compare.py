#!/usr/bin/env python3
"""Times Ringleader against raw C sockets and Open MPI, on the same rings, and prints a table.

Requires a C compiler, and Open MPI (Debian: openmpi-bin, libopenmpi-dev) unless --peers omits mpi.
The peers do not implement franklin-concurrent, so they run Franklin in its rows.
"""

import argparse
import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from testbed import MPIRUN, TIMEOUT_S, Testbed

ROOT = Path(__file__).resolve().parent.parent
ALGORITHMS = ["lelann", "chang-roberts", "franklin", "franklin-concurrent"]
PEERS = {"c": "C", "c-pinned": "C, pinned", "c-polling": "C, polling", "mpi": "Open MPI"}
MPI_LOOPBACK_FLAGS = ["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"]
# Each test host sees every core, so Open MPI would bind all ranks to the first.
PIN_RANK_TO_CORE = ["sh", "-c", 'exec taskset -c "$OMPI_COMM_WORLD_RANK" "$@"', "sh"]


@dataclass
class Measurement:
    message_count: int
    median_ns: int
    command_ns: int


@dataclass
class BenchmarkRunner:
    launcher: list[str]
    build_directory: Path
    hosts: Testbed | None

    def build_command(self, name: str, algorithm: str, ids: list[int], run_count: int) -> list[str]:
        ring = ",".join(map(str, ids))
        if name == "ours":
            # Disable warm-up, because the peers have none.
            action = ["run"] if run_count == 1 else ["bench", "--warmup=0", f"--runs={run_count}"]
            program, *flags = self.launcher
            return [program, *action, *flags, "--json", "-a", algorithm, "--ids", ring]
        sockets = [f"{self.build_directory}/sockets"]
        mpirun = [*MPIRUN, *MPI_LOOPBACK_FLAGS, "-n", str(len(ids))]
        if self.hosts:
            sockets.insert(0, f"RING_HOSTS=/run/netns/{self.hosts.prefix}")
            mpirun = [*self.hosts.build_mpirun_command(list(range(len(ids)))), *PIN_RANK_TO_CORE]
        commands = {
            "c": ["env", *sockets],
            "c-pinned": ["env", "RING_PINNED=1", *sockets],
            "c-polling": ["env", "RING_PINNED=1", "RING_POLLING=1", *sockets],
            "mpi": [*mpirun, f"{self.build_directory}/mpi"],
        }
        return [*commands[name], algorithm.removesuffix("-concurrent"), str(run_count), ring]

    def measure_elections(
        self, name: str, algorithm: str, ids: list[int], run_count: int
    ) -> Measurement:
        command = self.build_command(name, algorithm, ids, run_count)
        start_ns = time.monotonic_ns()
        if self.hosts and name == "ours":
            output = self.hosts.run_launcher(command, list(range(len(ids))))
        else:
            output = subprocess.check_output(command, timeout=TIMEOUT_S)
        command_ns = time.monotonic_ns() - start_ns
        result = json.loads(output)
        result = result.get("results", [result])[0]
        election_ns = result.get("median_ns") or result["election_ns"]
        return Measurement(int(result["messages"]), election_ns, command_ns)

    def compare_implementations(
        self, names: list[str], algorithm: str, rings: list[list[int]], run_count: int
    ) -> dict[str, list[Measurement]]:
        """Interleaves the implementations per ring, so that transient load affects them equally."""
        results = [
            {name: self.measure_elections(name, algorithm, ids, run_count) for name in names}
            for ids in rings
        ]
        for result in results:
            if len({measurement.message_count for measurement in result.values()}) > 1:
                sys.exit(f"message counts differ for {algorithm}: {result}")
        return {name: [result[name] for result in results] for name in names}


def build_peers(output_directory: Path, peers: list[str]) -> None:
    source = ROOT / "scripts/peers/ring.c"
    subprocess.check_call(["cc", "-O2", source, "-o", output_directory / "sockets", "-pthread"])
    if "mpi" in peers:
        subprocess.check_call(["mpicc", "-O2", source, "-o", output_directory / "mpi", "-DUSE_MPI"])


def build_launcher() -> str:
    subprocess.check_call(["cargo", "build", "--quiet", "--release"], cwd=ROOT)
    return str(Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/launcher")


def print_row(label: str, n: int, times_ns: dict[str, list[int]]) -> None:
    """Prints each median time and, per peer, the median ratio of `times_ns["ours"]` to it."""
    cells = [label, str(n)]
    for name, times in times_ns.items():
        ratio = statistics.median(own / baseline for own, baseline in zip(times_ns["ours"], times))
        cell = f"{statistics.median(times) / 1e6:.4g} ms"
        cells.append(cell if name == "ours" else f"{cell} ({ratio:.3f})")
    print("| " + " | ".join(cells) + " |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", "--sizes", nargs="+", type=int, default=[8, 64, 256])
    parser.add_argument("-a", "--algorithms", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=["c", "c-pinned", "mpi"])
    parser.add_argument(
        "--test-hosts",
        action="store_true",
        help="one network namespace and core per node, with authentication; requires root",
    )
    parser.add_argument("--rings", type=int, default=5, help="random rings of each size")
    parser.add_argument("--runs", type=int, default=21, help="elections on each ring")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--launcher", help="path to a prebuilt launcher, and its flags")
    parser.add_argument(
        "--whole-command", action="store_true", help="time one election from exec to exit"
    )
    args = parser.parse_args()
    if (args.test_hosts or "c-polling" in args.peers) and max(args.sizes) > (os.cpu_count() or 1):
        parser.error("--test-hosts and c-polling need a core for each node: lower --sizes")
    return args


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as build_directory, ExitStack() as cleanup:
        build_peers(Path(build_directory), args.peers)
        launcher = shlex.split(args.launcher) if args.launcher else [build_launcher()]
        hosts = Testbed([0] * max(args.sizes), cleanup) if args.test_hosts else None
        runner = BenchmarkRunner(launcher, Path(build_directory), hosts)
        headings = ["algorithm", "n", "Ringleader", *(PEERS[peer] for peer in args.peers)]
        print("| " + " | ".join(headings) + " |\n|---|" + "--:|" * (len(headings) - 1))
        for algorithm in args.algorithms:
            for n in args.sizes:
                rng = random.Random(args.seed)
                rings = [rng.sample(range(1, n + 1), n) for _ in range(args.rings)]
                run_count = 1 if args.whole_command else args.runs
                measurements = runner.compare_implementations(
                    ["ours", *args.peers], algorithm, rings, run_count
                )
                times_ns = {
                    name: [run.command_ns if args.whole_command else run.median_ns for run in runs]
                    for name, runs in measurements.items()
                }
                print_row(algorithm, n, times_ns)


if __name__ == "__main__":
    main()
