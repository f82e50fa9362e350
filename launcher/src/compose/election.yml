# A ring of {n}, a container a node. `launcher compose` writes this file for any ring.
#
#   docker compose up --exit-code-from launcher --abort-on-container-failure
#
# Each node has an identity, accepts its `prev` and dials its `next`. The launcher carries no
# messages: it starts the nodes together, and checks what they report.

