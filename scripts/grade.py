#!/usr/bin/env python3
"""Checks each entry of a directory in its own container, and prints a CSV row for each.

Flags after the directory are passed to `launcher check`:
scripts/grade.py submissions --as chang-roberts --require halts
"""

import argparse
import csv
import json
import shlex
import subprocess
import sys
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from submission import HELPER_NAMES, GradingError, Submission, is_ignored_name, load_submission

DOCKER_COMMAND = shlex.split(
    "docker run --rm --interactive --pull never --network none --read-only --user 65534:65534 "
    "--tmpfs /tmp:size=128m,exec,mode=1777 -w /tmp --env HOME=/tmp --memory 2g --pids-limit 1024 "
    "--cap-drop ALL --security-opt no-new-privileges --entrypoint sh"
)
# Exit codes of CONTAINER_SCRIPT. `timeout` exits with KILLED when it kills the build.
TOOL_MISSING, BUILD_FAILED, KILLED = 90, 91, 137
# The files are passed on stdin, so the container needs no mount from the host.
CONTAINER_SCRIPT = f"""
tool=$1 build=$2 seconds=$3; shift 3
command -v "$tool" >/dev/null || exit {TOOL_MISSING}
tar -xmf - || exit
timeout -s KILL "$seconds" sh -c "$build" >.build-log 2>&1 </dev/null || {{
    [ $? = {KILLED} ] && code={KILLED} || code={BUILD_FAILED}
    head -c 600 .build-log >&2; exit $code
}}
launcher check "$@" || exit 1
"""
LAST_COLUMNS = ["variant", "problem", "score", "exhaustive_up_to", "replay"]

Row = dict[str, str]


@dataclass
class Checker:
    args: argparse.Namespace
    flags: list[str]

    def run_container(
        self, submission: Submission, flags: list[str]
    ) -> subprocess.CompletedProcess[bytes]:
        name, args = f"ringleader-grade-{uuid.uuid4().hex}", self.args
        command = [*DOCKER_COMMAND, "--name", name, args.image, "-c", CONTAINER_SCRIPT, "grade"]
        command += [submission.tool, submission.build_command, str(args.build_seconds)]
        command += ["--program", submission.run_command, *flags]
        try:
            return subprocess.run(
                command,
                input=submission.create_archive(),
                capture_output=True,
                check=False,
                timeout=args.container_seconds,
            )
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            # Killing the Docker client does not stop the container.
            subprocess.run(["docker", "rm", "--force", name], capture_output=True, check=False)
            raise

    def query_criteria(self) -> list[str]:
        """Returns the criterion names. Exits on an invalid flag or a missing image."""
        process = self.run_container(Submission({}, "sh", "", "true"), ["--json", *self.flags])
        if not process.stdout:
            sys.exit(process.stderr.decode(errors="replace").strip())
        report = json.loads(process.stdout.splitlines()[-1])
        return [criterion["name"] for criterion in report["criteria"]]

    def grade_submission(self, entry: Path) -> Row:
        submission = load_submission(entry, self.args.build, self.args.program)
        process = self.run_container(submission, ["--json", *self.flags])
        log = " ".join(process.stderr.decode(errors="replace").split())
        if process.returncode == TOOL_MISSING:
            raise GradingError(f"the image {self.args.image} has no {submission.tool}; see --image")
        if process.returncode in (BUILD_FAILED, KILLED):
            limit_exceeded = f"took over {self.args.build_seconds} s, or too much memory"
            outcome = "failed" if process.returncode == BUILD_FAILED else limit_exceeded
            problem = f"the build {outcome}: {log}".removesuffix(": ")
            return {"passed": "no", "problem": problem, "score": "0"}
        try:
            return self.parse_report(entry, process.stdout)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            raise GradingError(f"the check exited with code {process.returncode}: {log}") from None

    def parse_report(self, entry: Path, output: bytes) -> Row:
        report = json.loads(output)
        criteria = report["criteria"]
        required = [criterion for criterion in criteria if criterion["required"]]
        pass_count = sum(criterion["verdict"] == "pass" for criterion in required)
        failure = next(filter(None, (criterion["failure"] for criterion in required)), None)
        problem = f"on {failure['ids']}: {failure['problem']}" if failure else report["stopped"]
        return {
            "passed": "yes" if report["passed"] else "no",
            **{str(criterion["name"]): str(criterion["verdict"]) for criterion in criteria},
            "variant": str(report["variant"] or ""),
            "problem": str(problem or ""),
            "score": str(100 * pass_count // len(required)),
            "exhaustive_up_to": str(report["exhaustive_up_to"]),
            "replay": self.build_replay_command(entry, failure["replay"]) if failure else "",
        }

    def build_replay_command(self, entry: Path, check_command: str) -> str:
        """Returns a command that reruns `check_command` in the submission's container."""
        args = self.args
        arguments = ["python3", sys.argv[0], str(args.directory), f"--only={entry.name}"]
        options = {"image": args.image, "build": args.build, "program": args.program}
        arguments += [f"--{name}={value}" for name, value in options.items() if value]
        # Skip the leading `launcher check --program CMD`.
        return shlex.join([*arguments, f"--replay={shlex.join(shlex.split(check_command)[4:])}"])

    def replay_submission(self, entry: Path) -> int:
        submission = load_submission(entry, self.args.build, self.args.program)
        process = self.run_container(submission, shlex.split(self.args.replay))
        for line in (process.stdout + process.stderr).decode(errors="replace").splitlines():
            print(sanitize_text(line))
        return process.returncode


def sanitize_text(cell: str) -> str:
    """Escapes untrusted text against terminal control sequences and CSV formula injection."""
    cell = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell


def list_submissions(directory: Path) -> list[tuple[str, Path]]:
    """Returns (name, path) pairs. A name keeps its extension only if its stem is ambiguous."""
    entries = []
    for entry in sorted(directory.iterdir()):
        if is_ignored_name(entry.name):
            print(f"skipping {entry.name!r}: hidden or generated entry", file=sys.stderr)
        elif entry.name in HELPER_NAMES:
            print(f"skipping {entry.name!r}: helper library", file=sys.stderr)
        else:
            entries.append(entry)
    names = [entry.name if entry.is_dir() else entry.stem for entry in entries]
    name_counts = Counter(names)
    return [
        (name if name_counts[name] == 1 else path.name, path) for name, path in zip(names, entries)
    ]


def print_table(checker: Checker, entries: list[tuple[str, Path]]) -> None:
    columns = ["submission", "passed", *checker.query_criteria(), *LAST_COLUMNS]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    for name, entry in entries:
        sys.stdout.flush()
        print(f"checking {entry.name!r}", file=sys.stderr)
        try:
            row = checker.grade_submission(entry)
        except subprocess.TimeoutExpired as error:
            problem = f"the container timed out after {error.timeout:.0f} s"
            row = {"passed": "not graded", "problem": problem}
        except (GradingError, OSError) as error:
            print(f"not graded: {entry.name!r}: {sanitize_text(str(error))}", file=sys.stderr)
            row = {"passed": "not graded", "problem": str(error)}
        row["submission"] = name
        writer.writerow(sanitize_text(row.get(column, "")) for column in columns)


def parse_seconds(text: str) -> int:
    if not 0 < int(text) <= 86400:
        raise argparse.ArgumentTypeError(f"expected 1 to 86400 seconds, got {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_argument = parser.add_argument
    add_argument("directory", type=Path)
    add_argument("--image", default="ringleader-lab", help="needs launcher, sh, tar and coreutils")
    add_argument("--build", metavar="CMD", help="overrides the command that builds a submission")
    add_argument("--program", metavar="CMD", help="overrides the command that runs one node")
    add_argument("--build-seconds", type=parse_seconds, default=60, help="timeout per build")
    add_argument(
        "--container-seconds", type=parse_seconds, default=900, help="timeout per submission"
    )
    add_argument("--only", metavar="ENTRY", help="grade only this file or subdirectory")
    add_argument(
        "--replay", metavar="FLAGS", help="with --only: print the output of check with these flags"
    )
    args, flags = parser.parse_known_args()
    if not args.directory.is_dir():
        parser.error(f"{args.directory} is not a directory; the directory must precede all flags")
    if args.replay and not args.only:
        parser.error("--replay needs --only")
    entries = [
        (name, path)
        for name, path in list_submissions(args.directory)
        if args.only in (None, path.name)
    ]
    if not entries:
        parser.error(f"there is no {args.only or 'submission'} in {args.directory}")
    checker = Checker(args, flags)
    try:
        if args.replay:
            sys.exit(checker.replay_submission(entries[0][1]))
        print_table(checker, entries)
    except (GradingError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(sanitize_text(str(error)))


if __name__ == "__main__":
    main()
