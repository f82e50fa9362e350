# shellcheck shell=bash
# Failover logic that redis.sh and postgresql.sh share. See docs/standing-databases.md.
#
# The primary is always a child of the node's command, so it is dead before a successor starts.
# A server outside the command is always a read-only replica.
#
# The caller sets `engine`, `default_port` and `shutdown_signal`, and defines these functions:
#   get_version [HOST]  prints "TERM POSITION OFFSET SERVER_ID" for HOST, or for the local server
#   initialize_copy     makes the local copy the initial one, with term 0 and a position above 0
#   run_replica         runs a read-only server in the foreground
#   follow_leader HOST POSITION  points the replica at HOST; fails until it replicates
#   exec_candidate      becomes a server that accepts no writes from clients
#   promote_candidate   writes RINGLEADER_TERM into the data, and then accepts writes
#   maintain_primary    runs five times a second on the primary
#   prepare_shutdown    runs before the primary is shut down
# shellcheck disable=SC2034,SC2154 # Variables are shared with the caller.
set -euo pipefail
umask 077

script=$(realpath "$0")
directory=${DATABASE_DIRECTORY:-/var/lib/ringleader-$engine}
data=$directory/data
port=${DATABASE_PORT:-$default_port}
config_file=${DATABASE_CONFIG_FILE:-${script%/*}/$engine.conf}
password_file=${DATABASE_PASSWORD_FILE:-/etc/ringleader/$engine.password}
query_timeout=${DATABASE_QUERY_TIMEOUT:-5}
read -ra hosts <<<"${DATABASE_HOSTS:-}"
min_replicas=${DATABASE_MIN_REPLICAS:-$((${#hosts[@]} / 2))}

exit_with_error() {
    echo "$*" >&2
    exit 1
}

# Prints "HOST VERSION" for each host that responds within query_timeout.
query_hosts() {
    local host version
    for host in "${hosts[@]}"; do
        { version=$(get_version "$host" 2>/dev/null) && echo "$host $version"; } &
    done
    wait
}

# Exits unless the local copy, whose version is given in four arguments, may become the primary.
require_newest_copy() {
    local own_term=$1 own_position=$2 own_offset=$3 host term position offset server_id
    local -A seen=(["$4"]=1)
    local vote_count=$((own_term > 0)) read_options=()
    ((own_term || own_position)) ||
        exit_with_error "the local copy is empty, and waits for a primary; run '$engine.sh init' only if no host has data"
    while read -r "${read_options[@]}" host term position offset server_id; do
        [[ ! ${seen[$server_id]:-} ]] || continue
        seen[$server_id]=1
        if ((term != own_term ? term > own_term :
            position != own_position ? position > own_position : offset > own_offset)); then
            exit_with_error "$host has a newer copy: term $term, position $position"
        fi
        # A copy without a term may have lost the newest data, so it is not part of a majority.
        vote_count=$((vote_count + (term > 0)))
        # With a majority, a host that is down must not delay the failover for long.
        ((vote_count <= ${#hosts[@]} / 2)) || read_options=(-t 0.3)
    done < <(query_hosts)
    ((vote_count > ${#hosts[@]} / 2 || ${#seen[@]} >= ${#hosts[@]})) ||
        exit_with_error "no quorum: ${#seen[@]} of ${#hosts[@]} copies responded, $vote_count with a term"
}

# Descriptor 9 is the lock. Servers inherit it, so it is held until their last process has exited.
try_lock() {
    exec 9<"$directory"
    flock -n 9
}

# Prints the PID of the replica daemon. The descriptor distinguishes it from a reused PID.
get_replica_pid() {
    local pid
    read -r pid 2>/dev/null <"$directory/replica.pid" &&
        [[ /proc/$pid/fd/9 -ef $directory ]] && echo "$pid"
}

start_replica() {
    # The first setsid leaves the hook's process group before the hook can exit.
    get_replica_pid >/dev/null ||
        setsid setsid --fork "$script" replica >>"$directory/replica.log" 2>&1
}

signal_replica() {
    local pid
    if pid=$(get_replica_pid); then kill -"$shutdown_signal" -- "-$pid" 2>/dev/null || true; fi
}

# Waits until the command in the arguments succeeds. The server started last is stopped on exit.
wait_for_server() {
    server_pid=$!
    trap stop_server EXIT
    until "$@" >/dev/null 2>&1; do
        kill -0 "$server_pid" 2>/dev/null || exit_with_error "$engine exited during start-up"
        sleep 0.05
    done
}

stop_server() {
    # Repeat the signal: it is lost if it arrives before the server has installed its handlers.
    while kill -"$shutdown_signal" "$server_pid" 2>/dev/null; do sleep 0.05; done
}

has_current_term() {
    [[ $(get_version 2>/dev/null) == "$RINGLEADER_TERM "* ]]
}

# The health check. It is idempotent, and safe to kill at any point.
check_health() {
    local version term position leader
    case $RINGLEADER_ROLE in
    leading)
        has_current_term || exit_with_error "the primary does not report term $RINGLEADER_TERM"
        ;;
    following)
        start_replica
        leader=${RINGLEADER_LEADER_ADDRESS%:*}
        leader=${leader//[][]/}
        # Until the leader's copy has this term, it has not been verified as the newest.
        version=$(get_version "$leader" 2>/dev/null) || true
        read -r term position _ <<<"$version"
        if [[ $term == "$RINGLEADER_TERM" ]]; then
            follow_leader "$leader" "$position"
        else
            # A replica must stay eligible while the primary shuts down for a handover.
            has_current_term ||
                exit_with_error "the primary on $leader does not report term $RINGLEADER_TERM"
        fi
        ;;
    *)
        start_replica
        version=$(get_version 2>/dev/null) ||
            exit_with_error "the local replica does not respond; see $directory/replica.log"
        # shellcheck disable=SC2086 # The version has four fields.
        require_newest_copy $version
        ;;
    esac
}

run_primary() {
    local version term position server_id
    trap 'exit 0' HUP INT TERM
    until try_lock; do
        signal_replica
        sleep 0.05
    done
    exec_candidate &
    wait_for_server get_version
    # Compare again. The health check may have run before the old primary's last write, and it saw
    # the replica's memory, not its disk. The restart has reset the offset, so that is ignored.
    version=$(get_version)
    read -r term position _ server_id <<<"$version"
    require_newest_copy "$term" "$position" $((1 << 62)) "$server_id"
    ((term < RINGLEADER_TERM)) ||
        exit_with_error "the data has term $term, so it is from another cluster; run '$engine.sh init'"
    promote_candidate
    trap 'trap "" HUP INT TERM; prepare_shutdown || true; stop_server' EXIT
    while kill -0 "$server_pid" 2>/dev/null; do
        maintain_primary || true
        sleep 0.2
    done
    exit_with_error "the $engine primary exited"
}

run_action() {
    [[ $# == 1 && $1 =~ ^(init|check|lead|replica|stop|version)$ ]] || {
        echo "usage: $0 init|check|lead|stop|version" >&2
        exit 2
    }
    [[ ${#hosts[@]} != 0 || ! $1 =~ check|lead ]] || exit_with_error "DATABASE_HOSTS is not set"
    password=$(<"$password_file")
    # These characters need no quoting in a configuration file or in SQL.
    [[ $password =~ ^[A-Za-z0-9+/=_-]{16,}$ ]] ||
        exit_with_error "$password_file must contain 16 or more letters, digits or +/=_-"
    [[ -d $directory ]] || mkdir -p "$directory"
    cd "$directory"
    case $1 in
    check) check_health ;;
    lead) run_primary ;;
    version) get_version ;;
    init)
        try_lock || exit_with_error "a server is running; stop the node, then run '$engine.sh stop'"
        initialize_copy
        ;;
    replica)
        try_lock || exit 0
        echo $$ >"$directory/replica.pid"
        run_replica
        ;;
    stop)
        while get_replica_pid >/dev/null; do
            signal_replica
            sleep 0.05
        done
        ;;
    esac
}
