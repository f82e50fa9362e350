# A failover cluster of {n}, a container a member, written by `launcher compose --standing`.
#
#   docker compose up -d
#   docker compose run --rm status
#   docker compose kill {leader}      (or pause; then start, or unpause)
#   docker compose down --volumes

configs:
  members:
    content: |
{members}
