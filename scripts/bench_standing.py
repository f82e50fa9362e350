#!/usr/bin/env python3
"""Measures a failover cluster of five local nodes, with default settings. Linux only.

failover: the time from a fault to the first line of the next leader's command.
idle:     each process's CPU and memory usage, and whether the leader changes.
"""

import argparse
import json
import os
import queue
import random
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
IDS = [1, 2, 3, 4, 5]
LEASE_S = 0.5
TIMEOUT_S = 30
TARGETS_MS = {"kill": 550, "freeze": 550, "handover": 30, "named": 30}
# The command logs a timestamp when it starts, and when it exits on SIGTERM.
LEADER_COMMAND = """
log_event() {
    printf '{"event":"%s","id":%s,"unix_ns":%s}\\n' $1 $RINGLEADER_LEADER $(date +%s%N)
}
log_event started
trap 'log_event exited; exit' TERM
sleep 86400 & wait
"""


class Cluster:
    def __init__(self, node: list[str], directory: Path) -> None:
        self.events: queue.Queue[dict[str, Any]] = queue.Queue()
        self.nodes: dict[int, subprocess.Popen[bytes]] = {}
        self.directory = directory
        host = f"127.77.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"
        (directory / "ring.txt").write_text("".join(f"{id} {host}:{7000 + id}\n" for id in IDS))
        (directory / "key").write_text(os.urandom(32).hex())
        self.command = [*node, "--json", f"--members={directory}/ring.txt"]
        self.command += [f"--state-dir={directory}", f"--key-file={directory}/key"]

    def start_node(self, id: int) -> None:
        command = [*self.command, f"--id={id}", "--", "sh", "-c", LEADER_COMMAND]
        node = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.nodes[id] = node

        def forward_events() -> None:
            for line in node.stdout or []:
                self.events.put(json.loads(line))

        threading.Thread(target=forward_events, daemon=True).start()

    def wait_for_event(self, event_type: str, id: int | None = None) -> dict[str, Any]:
        while True:
            event = self.events.get(timeout=TIMEOUT_S)
            if event["event"] == event_type and id in (None, event["id"]):
                return event

    def transfer_leadership(self, launcher: Path, target_id: int) -> None:
        arguments = [f"{self.directory}/ring.txt", f"--key-file={self.directory}/key"]
        subprocess.check_output([launcher, "status", *arguments, "--wait-ready"])
        subprocess.check_output([launcher, "handover", *arguments, f"--to={target_id}"])

    def kill_node(self, id: int) -> None:
        self.nodes[id].kill()
        self.nodes[id].wait()


def measure_failover(
    cluster: Cluster, leader: int, faults: list[str], run_count: int, launcher: Path
) -> bool:
    signals = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP, "handover": signal.SIGTERM}
    print(f"{'fault':10} {'runs':>5} {'min':>8} {'median':>8} {'max':>8} {'target':>8}  (ms)")
    targets_met = True
    for fault in faults:
        times_ms = []
        for _ in range(run_count):
            # Wait until the restarted node may vote, plus a random part of the renewal interval.
            time.sleep(LEASE_S + random.uniform(0, LEASE_S / 5))
            start_ns = time.time_ns()
            if fault == "named":
                cluster.transfer_leadership(
                    launcher, random.choice([id for id in IDS if id != leader])
                )
            else:
                cluster.nodes[leader].send_signal(signals[fault])
            if fault in ("handover", "named"):
                start_ns = cluster.wait_for_event("exited")["unix_ns"]
            started = cluster.wait_for_event("started")
            times_ms.append((started["unix_ns"] - start_ns) / 1e6)
            cluster.kill_node(leader)
            cluster.start_node(leader)
            cluster.wait_for_event("following", leader)
            leader = started["id"]
        row_ms = [min(times_ms), statistics.median(times_ms), max(times_ms), TARGETS_MS[fault]]
        print(f"{fault:10} {run_count:5}", *(f"{value:8.1f}" for value in row_ms), flush=True)
        targets_met &= max(times_ms) <= TARGETS_MS[fault]
    return targets_met


def read_resource_usage(pid: int) -> tuple[int, int, int]:
    """Returns the CPU time in ns, the resident memory in kB, and its anonymous part in kB."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    cpu_ns = sum(int(thread.read_text().split()[0]) for thread in threads)
    status = Path(f"/proc/{pid}/status").read_text()
    fields = dict(line.split(":", 1) for line in status.splitlines())
    return cpu_ns, int(fields["VmRSS"].split()[0]), int(fields["RssAnon"].split()[0])


def measure_idle_usage(cluster: Cluster, leader: int, seconds: int, busy_loop_count: int) -> bool:
    pids = {f"node {id}": node.pid for id, node in cluster.nodes.items()}
    pid = cluster.nodes[leader].pid
    pids["watchdog"] = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    time.sleep(2 * LEASE_S)
    initial_event_count = cluster.events.qsize()
    busy_loop_command = ["timeout", str(seconds), "sh", "-c", "while :; do :; done"]
    busy_processes = [subprocess.Popen(busy_loop_command) for _ in range(busy_loop_count)]
    samples = [{name: read_resource_usage(pid) for name, pid in pids.items()}]
    for _ in range(2):
        time.sleep(seconds / 2)
        samples.append({name: read_resource_usage(pid) for name, pid in pids.items()})
    for process in busy_processes:
        process.wait()

    event_count = cluster.events.qsize() - initial_event_count
    print(f"leader {leader}: {event_count} changes in {seconds} s, {busy_loop_count} busy loops")
    print("process   CPU %, 1st / 2nd half   resident kB, start and end       anonymous kB")
    targets_met = event_count == 0
    for name in pids:
        first, middle, last = (sample[name] for sample in samples)
        halves = [(first, middle), (middle, last)]
        cpu_percentages = [(after[0] - before[0]) / (seconds / 2) / 1e7 for before, after in halves]
        memory = f"{first[1]:19} {last[1]:8} {first[2]:11} {last[2]:6}"
        print(f"{name:8} {cpu_percentages[0]:14.2f} {cpu_percentages[1]:7.2f}  {memory}")
        targets_met &= max(cpu_percentages) < 1 and last[1] < 6000
    return targets_met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=["failover", "idle"])
    node = [str(ROOT / "target/release/node")]
    parser.add_argument("--node", type=shlex.split, default=node, help="node command and flags")
    parser.add_argument("--launcher", type=Path, default=ROOT / "target/release/launcher")
    parser.add_argument("--fault", action="append", choices=list(TARGETS_MS))
    parser.add_argument("--runs", type=int, default=40, help="failovers per fault type")
    parser.add_argument("--seconds", type=int, default=600, help="duration of the idle benchmark")
    parser.add_argument("--spinners", type=int, default=0, help="concurrent busy loops")
    args = parser.parse_args()
    # /tmp may be a tmpfs, where fsync is a no-op.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        cluster = Cluster(args.node, Path(directory))
        try:
            for id in IDS:
                cluster.start_node(id)
            leader = cluster.wait_for_event("started")["id"]
            if args.benchmark == "idle":
                targets_met = measure_idle_usage(cluster, leader, args.seconds, args.spinners)
            else:
                targets_met = measure_failover(
                    cluster, leader, args.fault or list(TARGETS_MS), args.runs, args.launcher
                )
        finally:
            for id in cluster.nodes:
                cluster.kill_node(id)
    print("every target is met" if targets_met else "a target is missed")
    return 0 if targets_met else 1


if __name__ == "__main__":
    sys.exit(main())
