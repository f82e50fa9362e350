"""An election template. Copy this file and ring.py to one directory, and edit the code below.

    launcher run -n 5 --program "python3 starter.py" --trace
    launcher check --program "python3 starter.py"

Every node runs its own copy, and knows only its own identity. From ring.py:

    me                   this node's identity
    send(side, body)     to NEXT or PREV: a number, a string, a list or a dict
    receive(side)        waits for a message from PREV or NEXT, and returns it
    receive_any()        waits for a message from either, and returns (side, body)
    opposite(side)       NEXT for PREV, and PREV for NEXT
    beats(a, b)          whether identity a is better than identity b
    decide(leader)       names the leader; every node must do so
    print(...)           writes to this node's log
"""

from ring import NEXT, PREV, beats, decide, me, receive, send

# This elects the correct leader on a ring of one or two nodes. `launcher check` shows how it
# fails on a ring of three.
send(NEXT, me)
neighbour = receive(PREV)
print("the node before me is", neighbour)

decide(neighbour if beats(neighbour, me) else me)
