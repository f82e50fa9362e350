#!/usr/bin/env python3
"""Compares a three-node failover cluster with other tools, in network namespaces. Requires root.

loss:    leader changes under random packet loss, compared with etcd.
address: failover time of a floating address after a partition, compared with keepalived.
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IDS = [1, 2, 3]
TIMEOUT_S = 30
KEEPALIVED_CONFIG = """vrrp_instance {name} {{
    version 3
    interface eth0
    virtual_router_id {last_octet}
    advert_int {interval}
    nopreempt
    virtual_ipaddress {{
        10.77.0.{last_octet}/24
    }}
}}
"""


def run_shell(script: str) -> str:
    return subprocess.check_output(["sh", "-ec", script], text=True)


def wait_until(predicate: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not predicate():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the hosts did not converge within {TIMEOUT_S} s")
        time.sleep(0.01)


class Hosts:
    """Three hosts on an isolated bridge. Host N has the address 10.77.0.N."""

    def __init__(self, stack: ExitStack) -> None:
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.namespaces = [f"ringleader-compare-{os.getpid()}-{id}" for id in [0, *IDS]]
        for name in self.namespaces:
            run_shell(f"ip netns add {name}; ip -n {name} link set lo up")
            stack.callback(
                run_shell, f"ip netns pids {name} | xargs -r kill -9; ip netns del {name}"
            )
        bridge_command = f"ip -n {self.namespaces[0]} link"
        run_shell(f"{bridge_command} add hub up type bridge")
        for id in IDS:
            name = self.namespaces[id]
            run_shell(f"{bridge_command} add port{id} type veth peer name eth0 netns {name}")
            run_shell(f"{bridge_command} set port{id} master hub up; ip -n {name} link set eth0 up")
            run_shell(f"ip -n {name} address add 10.77.0.{id}/24 dev eth0")

    def start_process(self, id: int, log_name: str, command: list[str]) -> None:
        with (self.directory / f"{log_name}-{id}.log").open("w") as file:
            command = ["ip", "netns", "exec", self.namespaces[id], *command]
            subprocess.Popen(command, stdout=file, stderr=file)

    def count_log_matches(self, log_name: str, pattern: str) -> int:
        return sum(
            path.read_text().count(pattern) for path in self.directory.glob(f"{log_name}-*.log")
        )

    def inject_packet_loss(self, id: int, percent: int) -> None:
        rule = f"iifname eth0 numgen random mod 100 < {percent} drop"
        chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
        run_shell(f"ip netns exec {self.namespaces[id]} nft 'table ip loss {{ {chain}; }}'")

    def start_cluster(self, node: Path, flags: list[str]) -> None:
        (self.directory / "ring.txt").write_text("".join(f"{id} 10.77.0.{id}:7000\n" for id in IDS))
        (self.directory / "key").write_text(os.urandom(32).hex())
        files = [f"--members={self.directory}/ring.txt", f"--key-file={self.directory}/key"]
        for id in IDS:
            state = f"--state-dir={self.directory}"
            self.start_process(id, "ring", [str(node), f"--id={id}", *files, state, *flags])


def measure_packet_loss(hosts: Hosts, args: argparse.Namespace) -> None:
    hosts.start_cluster(args.node, [])
    cluster = ",".join(f"e{id}=http://10.77.0.{id}:2380" for id in IDS)
    for id in IDS:
        url = f"http://10.77.0.{id}:2380"
        flags = f"""--name e{id} --data-dir {hosts.directory}/etcd-{id} --initial-cluster {cluster}
            --listen-peer-urls {url} --initial-advertise-peer-urls {url}"""
        hosts.start_process(id, "etcd", [args.etcd, *flags.split()])

    def count_events() -> list[int]:
        patterns = [
            ("ring", "leading, term"),
            ("etcd", "became leader at"),
            ("ring", ": no leader"),
        ]
        return [hosts.count_log_matches(log_name, pattern) for log_name, pattern in patterns]

    wait_until(lambda: all(count_events()))
    time.sleep(2)
    before = count_events()
    for id in IDS:
        hosts.inject_packet_loss(id, args.percent)
    time.sleep(args.seconds)
    deltas = (final - initial for initial, final in zip(before, count_events(), strict=True))
    ringleader_count, etcd_count, no_leader_count = deltas
    summary = f"new leaders: Ringleader {ringleader_count}, etcd {etcd_count}"
    print(f"{args.percent}% loss for {args.seconds} s: {summary}")
    print(f"'no leader' log entries: {no_leader_count}")


def measure_address_failover(hosts: Hosts, args: argparse.Namespace) -> None:
    script = f"{ROOT}/examples/standing/floating-address.sh {{}} 10.77.0.200/24 eth0"
    cleanup = f"--cleanup={script.format('drop')}"
    hosts.start_cluster(args.node, [cleanup, "--", *script.format("hold").split()])
    config = hosts.directory / "keepalived.conf"
    default_config = KEEPALIVED_CONFIG.format(name="default", last_octet=201, interval=1)
    config.write_text(
        default_config + KEEPALIVED_CONFIG.format(name="fast", last_octet=202, interval=0.1)
    )
    for id in IDS:
        pids = f"-p {hosts.directory}/{id}.pid -r {hosts.directory}/vrrp-{id}.pid"
        hosts.start_process(id, "keepalived", f"keepalived -n -l -P -f {config} {pids}".split())

    def find_address_holders(last_octet: int) -> list[int]:
        query = f"-o address show to 10.77.0.{last_octet}"
        return [id for id in IDS if run_shell(f"ip -n {hosts.namespaces[id]} {query}")]

    def measure_failover(last_octet: int) -> tuple[float, bool]:
        """Returns the failover time in ms, and whether two hosts then held the address."""
        wait_until(lambda: len(find_address_holders(last_octet)) == 1)
        time.sleep(1 + random.random())
        old_holder = find_address_holders(last_octet)[0]
        port_command = f"ip -n {hosts.namespaces[0]} link set port{old_holder}"
        start_time = time.monotonic()
        # The host keeps its carrier, as when an upstream switch fails.
        run_shell(f"{port_command} nomaster")
        wait_until(lambda: set(find_address_holders(last_octet)) - {old_holder})
        elapsed_ms = 1000 * (time.monotonic() - start_time)
        is_duplicate = old_holder in find_address_holders(last_octet)
        run_shell(f"{port_command} master hub")
        return elapsed_ms, is_duplicate

    tools = {"Ringleader": 200, "keepalived, default": 201, "keepalived, advert_int 0.1": 202}
    for tool, last_octet in tools.items():
        results = [measure_failover(last_octet) for _ in range(args.runs)]
        times_ms, duplicates = zip(*results, strict=True)
        summary = f"median {statistics.median(times_ms):.0f} ms, max {max(times_ms):.0f} ms"
        print(f"{tool:27} {summary}; on two hosts in {sum(duplicates)} of {args.runs}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=["loss", "address"])
    parser.add_argument("--node", type=Path, default=ROOT / "target/release/node")
    parser.add_argument("--etcd", default="etcd")
    parser.add_argument("--percent", type=int, default=10, help="percentage of packets to drop")
    parser.add_argument("--seconds", type=int, default=600, help="duration of the packet loss")
    parser.add_argument("--runs", type=int, default=10, help="failovers of each tool")
    args = parser.parse_args()
    run_benchmark = measure_packet_loss if args.benchmark == "loss" else measure_address_failover
    with ExitStack() as stack:
        run_benchmark(Hosts(stack), args)


if __name__ == "__main__":
    main()
