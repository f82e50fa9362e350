"""Test hosts for the benchmarks: isolated network namespaces. Requires root."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path

TIMEOUT_S = 600
NETWORK = "10.77.0.0/16"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "tcp,self"]


class Testbed:
    """Host h is located at site `sites[h]`. Each site has a bridge and a router."""

    def __init__(self, sites: list[int], cleanup: ExitStack) -> None:
        self.sites, self.cleanup = sites, cleanup
        self.prefix = f"ringleader-{os.getpid()}"
        self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for site in set(sites):
            self.add_namespace(f"site{site}")
            self.run_ip(f"site{site}", "link add switch up type bridge")
            self.run_ip(f"site{site}", f"address add 10.77.{site}.254/24 dev switch")
            enable_forwarding = "echo 1 >/proc/sys/net/ipv4/ip_forward"
            subprocess.check_call(
                [*self.build_netns_command(f"site{site}"), "sh", "-c", enable_forwarding]
            )
        for host, site in enumerate(sites):
            self.add_namespace(str(host))
            peer = f"peer name eth0 netns {self.prefix}-{host}"
            self.run_ip(f"site{site}", f"link add port{host} up master switch type veth {peer}")
            self.run_ip(str(host), f"address add {self.get_address(host)}/24 dev eth0")
            self.run_ip(str(host), "link set eth0 up")
            self.run_ip(str(host), f"route add {NETWORK} via 10.77.{site}.254")

    def get_address(self, host: int) -> str:
        return f"10.77.{self.sites[host]}.{host + 1}"

    def build_netns_command(self, name: str | int) -> list[str]:
        return ["ip", "netns", "exec", f"{self.prefix}-{name}"]

    def run_ip(self, name: str, arguments: str) -> str:
        command = ["ip", "-n", f"{self.prefix}-{name}", *arguments.split()]
        return subprocess.check_output(command, text=True)

    def add_namespace(self, name: str) -> None:
        subprocess.check_call(["ip", "netns", "add", f"{self.prefix}-{name}"])
        self.cleanup.callback(subprocess.call, ["ip", "netns", "delete", f"{self.prefix}-{name}"])
        self.run_ip(name, "link set lo up")

    def start_process(self, command: list[str]) -> None:
        """Runs `command` in the background until the testbed is torn down."""
        devnull = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=devnull, stderr=devnull)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)

    def connect_sites(self, delays_ms: list[list[float]]) -> None:
        """Links each pair of sites, with a `wirefilter` delay of `delays_ms[a][b]` each way."""
        self.add_namespace("links")
        for link_index, (a, b) in enumerate(combinations(sorted(set(self.sites)), 2)):
            taps = [f"tap{a}to{b}", f"tap{b}to{a}"]
            socket_path = str(self.directory / f"link{link_index}")
            commands = [
                ["vde_switch", "--hub", "--tap", taps[0], "--sock", socket_path],
                ["wirefilter", "-v", f"{socket_path}:tap://{taps[1]}", "-d", str(delays_ms[a][b])],
            ]
            for tap, command in zip(taps, commands):
                self.run_ip("links", f"tuntap add {tap} mode tap")
                self.run_ip("links", f"link set {tap} up")
                self.start_process([*self.build_netns_command("links"), *command])
                deadline = time.monotonic() + 10
                while not os.path.exists(f"{socket_path}/ctl") or not self.has_carrier(tap):
                    if time.monotonic() > deadline:
                        raise TimeoutError(f"{command[0]} did not start; is it installed?")
            endpoints = [(taps[0], a, b), (taps[1], b, a)]
            for side, (tap, local_site, remote_site) in enumerate(endpoints):
                self.run_ip("links", f"link set {tap} netns {self.prefix}-site{local_site}")
                router, subnet = f"site{local_site}", f"10.78.{link_index}"
                self.run_ip(router, f"address add {subnet}.{1 + side}/24 dev {tap}")
                self.run_ip(router, f"link set {tap} up")
                self.run_ip(router, f"route add 10.77.{remote_site}.0/24 via {subnet}.{2 - side}")

    def has_carrier(self, tap: str) -> bool:
        return "LOWER_UP" in self.run_ip("links", f"link show {tap}")

    def run_launcher(self, command: list[str], hosts: list[int]) -> bytes:
        """Runs a launcher command with a key, and a node on each of `hosts`, in that order."""
        key = str(self.directory / "ring.key")
        subprocess.check_output(
            [command[0], "keygen", "--if-missing", key], stderr=subprocess.STDOUT
        )
        listen_address, key_flags = f"{self.get_address(0)}:7100", ["--key-file", key]
        for index, host in enumerate(hosts):
            # The launcher sorts nodes by hostname.
            wrapper = ["unshare", "--uts", "sh", "-c", f'hostname host{index}; exec "$@"', "sh"]
            node_command = [command[0], "node", "--join", listen_address, *key_flags]
            self.start_process([*self.build_netns_command(host), *wrapper, *node_command])
        command = [*self.build_netns_command(0), *command, "--listen", listen_address, *key_flags]
        process = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
        if process.returncode != 0:
            raise RuntimeError(process.stderr.decode())
        return process.stdout

    def build_mpirun_command(self, hosts: list[int]) -> list[str]:
        """Returns a command prefix that runs one rank on each of `hosts`, in that order."""
        # The agent replaces ssh. The last octet of an address is the host index plus one.
        agent = self.directory / "agent"
        agent.write_text(
            "#!/bin/sh\nhost=$((${1##*.} - 1)); shift\n"
            f"exec ip netns exec {shlex.quote(self.prefix)}-$host "
            'unshare --uts sh -c "hostname host$host; $*"\n'
        )
        agent.chmod(0o700)
        settings = {
            "plm_rsh_agent": str(agent),
            "plm_rsh_no_tree_spawn": "1",
            "btl_tcp_if_include": NETWORK,
            "oob_tcp_if_include": NETWORK,
        }
        flags = [arg for name, value in settings.items() for arg in ["--mca", name, value]]
        host_list = ",".join(self.get_address(host) for host in hosts)
        flags += ["--bind-to", "none", "--host", host_list]
        return [*self.build_netns_command(hosts[0]), *MPIRUN, *flags]


@contextmanager
def create_testbed(sites: list[int]) -> Iterator[Testbed]:
    with ExitStack() as cleanup:
        yield Testbed(sites, cleanup)
