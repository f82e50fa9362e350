#!/bin/sh
# Stops a service only after the load balancer has stopped sending requests to it:
#     launcher node ... --stop-signal SIGWINCH -- drain.sh SERVICE [ARGUMENT...]
# A service that stops at once resets the connections that it has not accepted yet.
# The node signals every descendant, and a process ignores SIGWINCH unless it has a handler.
set -u
: "${1:?usage: drain.sh SERVICE [ARGUMENT...]}"
# Five times the check interval in haproxy.cfg.
drain_seconds=0.5

trap 'is_interrupted=true' TERM
trap 'sleep $drain_seconds; kill -s TERM 0; is_interrupted=true' WINCH
"$@" &
service_pid=$!

# A trapped signal ends `wait` before the service exits.
is_interrupted=true
while $is_interrupted; do
    is_interrupted=false
    wait $service_pid
    exit_code=$?
done
exit "$exit_code"
