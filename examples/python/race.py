"""LeLann in both directions at once, with a bug that synchronous rounds never trigger.

launcher run -n 5 --program "python3 race.py"
launcher check --program "python3 race.py"
"""

from ring import NEXT, PREV, beats, decide, me, opposite, receive_any, send

best = me
send(NEXT, me)
send(PREV, me)

while True:
    side, candidate = receive_any()
    if candidate == me:
        # Our identity has traversed the whole ring, so we have received all the others.
        break
    if beats(candidate, best):
        best = candidate
    send(opposite(side), candidate)

decide(best)
