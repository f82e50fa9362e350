"""LeLann (1977): every identity traverses the whole ring, so every node receives them all.

launcher run -n 5 --program "python3 lelann.py" --trace
launcher check --program "python3 lelann.py" --as lelann
"""

from ring import NEXT, PREV, beats, decide, me, receive, send

best = me
send(NEXT, me)

while True:
    candidate = receive(PREV)
    if candidate == me:
        # Links are FIFO, so every other identity was received before our own.
        break
    if beats(candidate, best):
        best = candidate
    send(NEXT, candidate)

decide(best)
