"""Itai and Rodeh (1981): anonymous nodes draw random numbers, and repeat the draw on a tie.

launcher run -n 5 --anonymous --known-size --program "python3 itai_rodeh.py"
"""

import random

from ring import NEXT, PREV, decide, n, receive, seed, send, show


def run_phase(phase: int) -> tuple[bool, bool]:
    """Run one phase. Return whether this node is still active, and whether it tied."""
    own_number = random.randint(1, n)
    show(phase=phase, number=own_number)
    send(NEXT, [phase, own_number, 1, False])
    while True:
        message_phase, number, hop_count, tied = receive(PREV)
        if hop_count == n:
            return True, tied
        if (message_phase, number) == (phase, own_number):
            send(NEXT, [message_phase, number, hop_count + 1, True])
        elif (-message_phase, number) < (-phase, own_number):
            forward_message(message_phase, number, hop_count, tied)
            return False, False


def forward_message(phase: int, number: int, hop_count: int, tied: bool) -> None:
    show(passive=True, phase=phase)
    send(NEXT, [phase, number, hop_count + 1, tied])


# The per-node seed makes a run reproducible with --seed.
random.seed(seed)
phase = 0
active = tied = True
while active and tied:
    phase += 1
    active, tied = run_phase(phase)

decide(elected=active)
while not active:
    forward_message(*receive(PREV))
