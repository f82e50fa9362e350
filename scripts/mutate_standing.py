#!/usr/bin/env python3
"""Disables each safety rule of the failover cluster in turn, and checks that a test detects it.

A rule is the statement after a comment that starts with `// Rule NAME:`. This script adds a runtime
switch for each rule to a copy of the source, builds that once, and runs the model check and the
simulation with each rule disabled. Pass rule names as arguments to test only those.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIRECTORY = ROOT / "target" / "mutants"
SWITCH = """
fn is_rule_disabled(rule: usize) -> bool {
    static RULE: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("DISABLED_RULE").ok()?.parse().ok());
    *RULE == Some(rule)
}
"""
# Pairs of a test name filter and a schedule count, fastest first.
CHECKS = [("simulation", "200"), ("model", "0"), ("simulation", "10000")]
RULE_PATTERN = re.compile(
    r"// Rule (?P<name>[\w-]+):.*\n(?: *//.*\n)* *(?P<let>let \w+ =)?(?P<code>(?s:.*?));\n"
)

# The replacement code of each disabled rule. After `let NAME =`, it replaces the value.
# Otherwise it replaces the statement, and `@` expands to the original statement.
RULES = {
    "majority": "pending.granted.count() >= config.member_count / 2",
    "count-from-request": "now_ns + config.timing.lease_ns * 4 / 5",
    "margin": "0",
    "late-majority-is-void": "true",
    "no-renewal-after-a-gap": "false",
    "grant-names-incarnation": "true",
    "grant-names-request": "self.request_number",
    "release-voids-late-grants": "",
    "one-grant-at-a-time": "false",
    "quiet-after-start": "0",
    "release-names-request": "true",
    "release-names-incarnation": "true",
    "grant-keeps-latest-request": "request",
    "term-must-rise": "true",
    "one-candidate-a-term": "true",
    "term-is-saved": "self.advance_term(term, &mut Vec::new())",
    "save-before-granting": (
        "@; if let [.., Action::Save(_), _] = actions[..] { actions.rotate_right(1) }"
    ),
    "no-vote-before-join": "true",
    "quiet-after-join": "",
    "join-needs-everyone": "self.responders.is_majority_of(self.config.member_count)",
    "join-recovers-term": "",
    "quiet-before-join": "0",
    "join-within-a-lease": "u64::MAX",
    "reply-names-join": "true",
    "save-before-join-reply": "",
    "disconnect-is-not-release": (
        "@; self.voter = Voter::new(self.config.timing, 64, self.voter.hard_state(), 0)"
    ),
    "release-after-work": "self.step_down(State::Deposed, actions)",
    "later-leader-stops-it": "false",
    "save-before-leading": "",
    "pending-cleanup-is-ineligible": "false",
    "failed-hook-is-ineligible": "false",
    "fresh-pass": "false",
    "wait-for-slow-check": "MemberSet::default()",
    "missed-leader-ranks-last": "false",
    "start-period": "",
    "oldest-failure-first": "None::<u64>",
    "failure-backs-off": "0",
    "history-outlasts-restart": "TermHistory::default()",
    "interruptions-are-failures": "false",
    "promise-outlasts-handover": "0",
    "promise-outlasts-failed-save": "false",
    "leaver-waits-for-leader": "false",
    "retiring-skips-terms": "",
    "new-list-needs-join": "self.hard_state.joined",
    "new-list-keeps-term": "0",
    "no-majority-left-behind": "false",
    "remember-unfinished-changes": "self.former.clear(); @",
    "wait-out-the-old-lease": "None",
}


def add_switches(directory: Path) -> None:
    rule_names = []

    def add_switch(rule: re.Match[str]) -> str:
        rule_names.append(rule["name"])
        if rule["name"] not in RULES:
            return rule[0]
        mutation = RULES[rule["name"]].replace("@", rule["code"])
        is_disabled = f"crate::is_rule_disabled({list(RULES).index(rule['name'])})"
        return f"{rule['let'] or ''} if {is_disabled} {{ {mutation} }} else {{ {rule['code']} }};\n"

    for path in directory.rglob("*.rs"):
        path.write_text(RULE_PATTERN.sub(add_switch, path.read_text()))
    if sorted(rule_names) != sorted(RULES):
        sys.exit(f"each rule needs one marker and one entry here: {set(rule_names) ^ set(RULES)}")


def build_tests() -> str:
    """Builds the tests from the source with all switches, and returns the executable's path."""
    copy = BUILD_DIRECTORY / "source"
    shutil.rmtree(copy, ignore_errors=True)
    for crate in ["proto", "core", "node", "report", "launcher"]:
        shutil.copytree(ROOT / crate, copy / crate, copy_function=shutil.copy)
    for name in ["Cargo.toml", "Cargo.lock", "README.md"]:
        shutil.copy(ROOT / name, copy)
    with (copy / "core/src/lib.rs").open("a") as lib:
        lib.write(SWITCH)
    add_switches(copy / "core/src/standing")
    cargo = "cargo test -q --locked -p ringleader-core --test standing --no-run"
    flags = ["--message-format=json-render-diagnostics", f"--target-dir={BUILD_DIRECTORY}"]
    flags += ["--config=profile.dev.opt-level=2", "--config=profile.dev.debug-assertions=false"]
    output = subprocess.check_output([*cargo.split(), *flags], cwd=copy)
    messages = [json.loads(line) for line in output.splitlines()]
    return str(next(item["executable"] for item in messages if item.get("profile", {}).get("test")))


def find_violation(executable: str, rule_index: int | None) -> str | None:
    """Returns the first invariant violation with rule `rule_index` disabled, or `None`.

    Test failures without the "invariant violated: " marker are ignored.
    """
    for check, schedules in CHECKS:
        env = {
            **os.environ,
            "SCHEDULES": schedules,
            "DISABLED_RULE": str(rule_index),
            "RUST_BACKTRACE": "0",
        }
        completed_process = subprocess.run(
            [executable, check], env=env, capture_output=True, text=True, check=False
        )
        if violation := completed_process.stdout.partition("invariant violated: ")[2]:
            return f"{check}: {violation.splitlines()[0].removesuffix(', after')}"
    return None


def main() -> int:
    selected_rules = sys.argv[1:] or list(RULES)
    if unknown := [rule for rule in selected_rules if rule not in RULES]:
        sys.exit(f"there is no rule called {unknown[0]}; the rules are {', '.join(RULES)}")
    executable = build_tests()
    if not sys.argv[1:] and (violation := find_violation(executable, None)):
        sys.exit(f"an invariant is violated with every rule enabled: {violation}")
    missed_count = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        violations = pool.map(
            lambda rule: find_violation(executable, list(RULES).index(rule)), selected_rules
        )
        for rule, violation in zip(selected_rules, violations, strict=True):
            missed_count += violation is None
            print(f"{rule:28} {violation or 'NOT CAUGHT'}", flush=True)
    print(f"{len(selected_rules) - missed_count} passed, {missed_count} failed")
    return 1 if missed_count else 0


if __name__ == "__main__":
    sys.exit(main())
