#!/usr/bin/env python3
"""Pauses a leader's virtual machine, and measures how long its command survives the resume.

Member 1 runs in QEMU, and members 2 and 3 on the host, all in a private network namespace.
Requires root, and Debian's qemu-system-x86, busybox-static, cpio and a kernel package.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MEMBERS = "1 10.99.0.2:7001\n2 10.99.0.1:7002\n3 10.99.0.1:7003\n"
TIMEOUT_S = 60
# The command writes to the second serial port, and the host timestamps each line on arrival.
INIT_SCRIPT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
ip address add 10.99.0.2/24 dev eth0; ip link set eth0 up
exec /launcher node --id 1 --members /ring.txt --key-file /key --state-dir /state --preempt \\
    --lease {lease}s -- sh -c 'while echo $RINGLEADER_TERM; do usleep 5000; done > /dev/ttyS1'
"""


def run_command(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def build_initrd(directory: Path, launcher: Path, kernel: Path, lease_s: int) -> None:
    root = directory / "root"
    for name in ["bin", "dev", "proc", "modules"]:
        (root / name).mkdir(parents=True)
    for library in re.findall(r"(/\S+) \(", run_command("ldd", launcher)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    run_command("strip", "-o", root / "launcher", launcher)
    shutil.copy("/bin/busybox", root / "bin")
    for name in ["ring.txt", "key"]:
        shutil.copy(directory / name, root)
    modules = kernel.parent.parent / "lib/modules" / kernel.name.removeprefix("vmlinuz-")
    drivers = "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci"
    for index, name in enumerate([*drivers.split(), "failover", "net_failover", "virtio_net"]):
        for module in modules.rglob(f"{name}.ko*"):
            shutil.copy(module, root / "modules" / f"{index}-{module.name}")
    (root / "init").write_text(INIT_SCRIPT.format(lease=lease_s))
    (root / "init").chmod(0o755)
    cpio_command = "find . | cpio --quiet -o -H newc > ../initrd"
    subprocess.run(cpio_command, shell=True, cwd=root, check=True)


def accept_connection(listener: socket.socket) -> socket.socket:
    listener.settimeout(TIMEOUT_S)
    return listener.accept()[0]


def wait_for_leader(status_command: list[str], expected_ids: set[int]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline:
        output = subprocess.run(status_command, capture_output=True, check=False).stdout
        if output and json.loads(output)["leader"] in expected_ids:
            return
        time.sleep(0.05)
    raise TimeoutError(f"no member of {expected_ids} became leader within {TIMEOUT_S} s")


class CommandOutput:
    """Reads the output of the guest's command, which prints its term in a loop."""

    def __init__(self, serial: socket.socket) -> None:
        self.serial = serial
        self.buffer = b""

    def read_next_term(self, timeout_s: float) -> int:
        self.serial.settimeout(timeout_s)
        while b"\n" not in self.buffer:
            self.buffer += self.serial.recv(4096)
        line, _, self.buffer = self.buffer.partition(b"\n")
        return int(line)

    def measure_term_duration_s(self, term: int) -> float:
        """Returns the seconds from now until the command stops printing `term`."""
        start_time = last_output_time = time.monotonic()
        with contextlib.suppress(TimeoutError):
            while self.read_next_term(1) == term and last_output_time < start_time + TIMEOUT_S:
                last_output_time = time.monotonic()
        return last_output_time - start_time


def measure_overlap(
    args: argparse.Namespace, directory: Path, processes: list[subprocess.Popen[bytes]]
) -> None:
    (directory / "ring.txt").write_text(MEMBERS)
    (directory / "key").write_text(os.urandom(32).hex())
    build_initrd(directory, args.launcher, args.kernel, args.lease)
    run_command("ip", "link", "set", "lo", "up")
    run_command("ip", "tuntap", "add", "tap0", "mode", "tap")
    run_command("ip", "address", "add", "10.99.0.1/24", "dev", "tap0")
    run_command("ip", "link", "set", "tap0", "up")

    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    monitor_port, serial_port = (listener.getsockname()[1] for listener in listeners)
    qemu = f"""qemu-system-x86_64 -accel tcg -m 256 -display none -kernel {args.kernel}
        -initrd {directory}/initrd -append console=ttyS0 -monitor tcp:127.0.0.1:{monitor_port}
        -serial file:{directory}/console -serial tcp:127.0.0.1:{serial_port},nodelay=on
        -nic tap,id=net,ifname=tap0,script=no,downscript=no,model=virtio-net-pci"""
    processes.append(subprocess.Popen(qemu.split()))
    monitor, serial = (accept_connection(listener) for listener in listeners)
    key_flag = f"--key-file={directory}/key"
    for id in [2, 3]:
        flags = [f"--id={id}", f"--lease={args.lease}s", f"--state-dir={directory}", key_flag]
        node = [args.launcher, "node", f"--members={directory}/ring.txt", *flags]
        node += ["--", "sleep", "1d"]
        processes.append(
            subprocess.Popen(node, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )
    status_command = [args.launcher, "status", f"{directory}/ring.txt", key_flag, "--json"]

    times_ms, output, term = [], CommandOutput(serial), 0
    for _ in range(args.runs):
        previous_term = term
        while term <= previous_term:
            term = output.read_next_term(TIMEOUT_S)
        time.sleep(1)
        # With the link down, no queued packet notifies the guest of the new term on resume.
        monitor.sendall(b"set_link net off\n" * args.drop + b"stop\n")
        wait_for_leader(status_command, {2, 3})
        output.measure_term_duration_s(term)
        time.sleep(args.stay)
        monitor.sendall(b"set_link net on\n" * args.drop + b"cont\n")
        times_ms.append(1000 * output.measure_term_duration_s(term))
        print(f"two commands ran for {times_ms[-1]:.0f} ms", flush=True)
    print(f"median {statistics.median(times_ms):.0f} ms, max {max(times_ms):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", type=Path, help="such as /boot/vmlinuz-6.1.0-30-cloud-amd64")
    parser.add_argument("--launcher", type=Path, default=ROOT / "target/release/launcher")
    parser.add_argument("--lease", type=int, default=5, help="in seconds")
    parser.add_argument("--stay", type=float, default=0, help="additional pause, in seconds")
    parser.add_argument("--drop", action="store_true", help="drop packets sent to the paused guest")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    if "RINGLEADER_UNSHARED" not in os.environ:
        command = ["unshare", "--net", sys.executable, *sys.argv]
        os.execvpe("unshare", command, {**os.environ, "RINGLEADER_UNSHARED": "1"})
    processes: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryDirectory() as directory:
        try:
            measure_overlap(args, Path(directory), processes)
        except TimeoutError as error:
            sys.exit(f"{error}. Guest console:\n{Path(directory, 'console').read_text()[-2000:]}")
        finally:
            for process in processes:
                process.kill()
                process.wait()


if __name__ == "__main__":
    main()
