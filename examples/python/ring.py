"""Blocking send and receive for an election algorithm. Keep it in your program's directory.

    from ring import NEXT, PREV, beats, decide, me, receive, receive_any, send, show

print() is safe to use: it writes to the node's log. docs/programs.md specifies the protocol.
"""

from __future__ import annotations

import atexit
import json
import os
import sys

# Importing `typing` would slow the start of every node.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any

PREV = "prev"
NEXT = "next"


def send(side: str, body: object) -> None:
    """Send to PREV or NEXT. `body` is any JSON-serializable value; a tuple arrives as a list."""
    _write_message({"type": "send", "to": _validate_side(side), "body": body})


def receive(side: str) -> Any:
    """Wait for a message from PREV or NEXT, and return it. Other messages stay queued."""
    return _wait_for_message({"type": "wait", "from": _validate_side(side)})["body"]


def receive_any() -> tuple[str, Any]:
    """Wait for a message from either side, and return (side, body)."""
    message = _wait_for_message({"type": "wait"})
    return message["from"], message["body"]


def decide(leader: int | str | None = None, *, elected: bool | None = None) -> None:
    """Report `leader`: `me` if this node is elected, None if it only knows that it is not.

    On an anonymous ring there are no identities: call decide(elected=True), or False.
    A decision is final, but the node may continue to relay messages after it.
    """
    global _decided
    if elected is None:
        if me is None:
            raise ValueError("the ring is anonymous: decide(elected=True), or False")
        elected = leader == me
    _write_message({"type": "decide", "leader": leader, "elected": elected})
    _decided = True
    _protocol_output.flush()


def show(passive: bool | None = None, **state: object) -> None:
    """Show this node's variables in traces and HTML reports: show(phase=2, best=best).

    `state` replaces the previous state. With passive=True, the node is drawn as passive.
    """
    _write_message({"type": "show", "state": state or None, "passive": passive})


def beats(a: Any, b: Any) -> bool:
    """Whether identity `a` is better than `b`: smaller, or larger under `--elect max`."""
    return bool(a < b if elect == "min" else a > b)


def opposite(side: str) -> str:
    """The side on which to forward a message received from `side`."""
    return NEXT if _validate_side(side) == PREV else PREV


def _validate_side(side: str) -> str:
    if side not in (PREV, NEXT):
        raise ValueError(f"a side is PREV or NEXT, not {side!r}")
    return side


def _write_message(message: dict[str, object]) -> None:
    _protocol_output.write(_encode_json(message) + "\n")


def _wait_for_message(message: dict[str, object]) -> Any:
    _write_message(message)
    _protocol_output.flush()
    return _read_message()


def _read_message() -> Any:
    line = sys.stdin.buffer.readline()
    if not line:
        # EOF: every node has decided and no message is in flight, so a relay loop can exit.
        sys.exit(0)
    return json.loads(line)


def _wait_for_shutdown() -> None:
    """Block until the election ends: interpreter shutdown would take CPU time from other nodes."""
    if _decided and not hasattr(sys, "last_value"):  # set by an uncaught exception
        _write_message({"type": "finish"})
        _protocol_output.flush()
        sys.stdin.buffer.read()
    _protocol_output.flush()


def _print_traceback(
    error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    """Omit this module's frames, since the node reports only the last lines of a traceback."""
    entry = traceback
    while entry and entry.tb_next:
        if entry.tb_next.tb_frame.f_globals is globals():
            entry.tb_next = None
        entry = entry.tb_next
    sys.__excepthook__(error_type, error, traceback)


if sys.stdin.isatty():
    sys.exit(f'Use the launcher: launcher run -n 5 --program "python3 {sys.argv[0]}"')

# Reserve the original stdout for the protocol, and redirect all other output to the log.
_protocol_output = os.fdopen(os.dup(1), "w", encoding="utf-8")
_decided = False
atexit.register(_wait_for_shutdown)
os.dup2(2, 1)
sys.stdout = sys.stderr
sys.excepthook = _print_traceback
_encode_json = json.JSONEncoder(allow_nan=False).encode
_start_message = _read_message()

#: This node's identity: an integer, or a string if the ring uses names. None if anonymous.
me: Any = _start_message["id"]
#: Which identity must win: "min" or "max".
elect: str = _start_message["elect"]
#: Whether this node is a candidate. Only --initiators makes it False.
initiator: bool = _start_message.get("initiator", True)
#: Whether a message woke this node, under --wake. That message is still queued.
woken: bool = _start_message.get("woken", False)
#: The number of nodes, under --known-size. Otherwise None.
n: Any = _start_message.get("n")
#: This node's own seed for random.seed(), under --anonymous. Otherwise None.
seed: int | None = _start_message.get("seed")
