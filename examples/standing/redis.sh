#!/bin/bash
# Redis 7 or later with automatic failover. See docs/standing-databases.md.
# redis.override.conf has the node's command line.
engine=redis default_port=6379 shutdown_signal=TERM
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$(realpath "$0")")/database.sh"

# Holds "TERM POSITION". The replication offset does not survive a restart, so the primary
# increments the position, and the offset only breaks a tie.
version_key=ringleader:version
write_count=0

# Sends the commands on stdin to host $1, or to the local server.
send_commands() {
    local address=(-s "$directory/redis.sock")
    [[ ! ${1:-} ]] || address=(-h "$1" -p "$port")
    REDISCLI_AUTH=$password timeout --foreground "$query_timeout" redis-cli "${address[@]}"
}

# Sends command $1 to the local server, and exits unless the reply is OK.
require_ok() {
    local reply
    reply=$(send_commands <<<"$1") || true
    [[ $reply == OK* ]] || exit_with_error "Redis replied '$reply' to $1"
}

# Prints a command that writes version $1. Unlike SET, it also works when maxmemory is reached.
print_version_update() {
    local lua="#!lua flags=allow-oom\\nreturn redis.call('SET', KEYS[1], ARGV[1])"
    echo "EVAL \"$lua\" 1 $version_key '$1'"
}

# Becomes a server. The arguments are configuration lines; stdin keeps the password out of `ps`.
exec_server() {
    mkdir -p "$data"
    exec redis-server - <<END
include "$config_file"
dir "$data"
unixsocket "$directory/redis.sock"
requirepass $password
masterauth $password
daemonize no
appendonly yes
replica-read-only yes
$(printf '%s\n' "$@")
END
}

get_version() {
    local reply version
    reply=$(send_commands "${1:-}" <<<"GET $version_key"$'\nINFO server replication') || return
    version=${reply%%$'\n'*}
    # An error reply, such as LOADING, must not be taken for an empty copy.
    [[ ${version:=0 0} =~ ^[0-9]+\ [0-9]+$ ]] || return
    [[ $reply =~ run_id:([0-9a-f]+).*master_repl_offset:([0-9]+) ]] || return
    echo "$version ${BASH_REMATCH[2]} ${BASH_REMATCH[1]}"
}

initialize_copy() {
    # With appendonly, Redis ignores an existing dump.rdb. So load it first, and then convert it.
    if [[ -d $data/appendonlydir || -f $data/appendonly.aof ]]; then
        exec_candidate &
    else
        exec_server "port 0" "appendonly no" &
    fi
    wait_for_server get_version
    require_ok "$(print_version_update "0 1")"
    # Redis refuses to shut down until the first append-only file is complete.
    require_ok "CONFIG SET appendonly yes"
}

run_replica() {
    # Nothing listens on port 0. A replica that has no link also refuses to serve other replicas.
    exec_server "port $port" "replicaof 127.0.0.1 0"
}

follow_leader() {
    local info
    info=$(send_commands <<<"INFO replication")
    [[ $info == *"master_host:$1"$'\r'* ]] || require_ok "REPLICAOF $1 $port"
    [[ $info == *"master_host:$1"$'\r'*master_link_status:up* ]] ||
        exit_with_error "the local replica is synchronizing with $1"
}

exec_candidate() {
    exec_server "port 0" "min-replicas-to-write 0"
}

promote_candidate() {
    require_ok "$(print_version_update "$RINGLEADER_TERM 0")"
    require_ok "CONFIG SET min-replicas-to-write $min_replicas port $port"
}

maintain_primary() {
    write_count=$((write_count + 1))
    send_commands >/dev/null <<<"$(print_version_update "$RINGLEADER_TERM $write_count")"
}

# Makes the version the last write, so that a copy with this version has all the data.
prepare_shutdown() {
    send_commands >/dev/null <<END
MULTI
$(print_version_update "$RINGLEADER_TERM $((write_count + 1))")
CONFIG SET min-replicas-to-write 1000
EXEC
END
}

run_action "$@"
