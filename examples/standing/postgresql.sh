#!/bin/bash
# PostgreSQL with automatic failover. See docs/standing-databases.md.
# postgresql.override.conf has the node's command line.
engine=postgresql default_port=5432 shutdown_signal=INT
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$(realpath "$0")")/database.sh"

# Debian does not put the server on PATH. The other programs must be of the server's version.
server=$(command -v postgres || printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
PATH=$(dirname "$(realpath "$server")"):$PATH
export PGPORT=$port PGDATABASE=postgres PGPASSFILE=$directory/pgpass PGCONNECT_TIMEOUT=5
max_stalled_checks=${DATABASE_MAX_STALLED_CHECKS:-120}
server_options=(-D "$data" -c "config_file=$directory/server.conf")
# Contains "rewind|clone HOST TERM". The health check writes it, and the daemon acts on it.
repair_file=$directory/repair
# Exists from the start of pg_rewind until recovery has made the copy consistent.
rewind_marker=$directory/rewinding

# Runs SQL $2 on host $1, or on the local server if $1 is empty. $3 is a timeout; 0 disables it.
run_sql() {
    local address=(-h "$directory")
    [[ ! $1 ]] || address=(-h "$1" -U ringleader)
    timeout --foreground "${3:-$query_timeout}" \
        psql -XqAtw -F ' ' -v ON_ERROR_STOP=1 "${address[@]}" <<<"$2"
}

# Replaces file $1 atomically with stdin.
write_file() {
    cat >"$1.$$"
    mv "$1.$$" "$1"
}

# $1 is the host to replicate from, if any. $2 is synchronous_standby_names; its default matches
# no replica, so a primary acknowledges no commit before it has written its term.
write_configuration() {
    write_file "$PGPASSFILE" <<<"*:*:*:ringleader:$password"
    write_file "$directory/server.conf" <<END
include_if_exists '$data/postgresql.conf'
hba_file = '${config_file%/*}/pg_hba.conf'
include '$config_file'
port = $port
unix_socket_directories = '$directory'
hot_standby = on
wal_log_hints = on
primary_conninfo = '${1:+host=$1 port=$port user=ringleader application_name=ringleader connect_timeout=5}'
synchronous_standby_names = '${2-no_replica}'
END
}

# Every server starts as a standby, also on a former primary.
exec_standby() {
    touch "$data/standby.signal"
    # The lock proves that no server runs, and PostgreSQL would refuse a PID that has been reused.
    rm -f "$data/postmaster.pid" "$directory/.s.PGSQL.$port.lock"
    exec postgres "${server_options[@]}" "$@"
}

print_schema() {
    echo "DO 'BEGIN CREATE ROLE ringleader; EXCEPTION WHEN duplicate_object THEN END';"
    echo "ALTER ROLE ringleader LOGIN SUPERUSER REPLICATION PASSWORD '$password';"
    echo "CREATE TABLE IF NOT EXISTS public.ringleader_term (term bigint NOT NULL);"
}

# Makes data.new the copy. The previous copy is kept as data.old.
install_new_copy() {
    if [[ -e $data ]]; then
        rm -rf "$data.old"
        mv "$data" "$data.old"
    fi
    rm -f "$rewind_marker"
    mv "$data.new" "$data"
    sync "$directory"
}

has_usable_copy() {
    [[ -f $data/PG_VERSION && ! -e $rewind_marker ]]
}

# An empty copy cannot lead, but its response tells other members that this host has no data.
create_empty_copy() {
    rm -rf "$data.new"
    initdb --pgdata "$data.new" --auth reject --encoding UTF8 --locale C.UTF-8 --data-checksums \
        --no-instructions >/dev/null
    print_schema | postgres --single "${server_options[@]}" -D "$data.new" -c exit_on_error=on \
        -c synchronous_commit=local -c log_min_error_statement=panic postgres >/dev/null
    install_new_copy
}

clone_copy() {
    echo "cloning from $1"
    rm -rf "$data.new"
    pg_basebackup -w -h "$1" -U ringleader --pgdata "$data.new" --checkpoint fast
    install_new_copy
}

rewind_copy() {
    echo "rewinding to $1"
    # pg_rewind reads the source's timeline from its last checkpoint.
    run_sql "$1" CHECKPOINT 0
    touch "$rewind_marker"
    sync "$directory"
    pg_rewind --target-pgdata "$data" --source-server "host=$1 user=ringleader" ||
        clone_copy "$1"
}

# A standby responds only when it has replayed all its WAL. Before that, its version is too low.
get_version() {
    local version
    version=$(run_sql "${1:-}" "
        SELECT coalesce(term, 0),
            CASE WHEN term IS NULL THEN 0
                WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() - '0/0'
                ELSE pg_current_wal_flush_lsn() - '0/0' END,
            0, extract(epoch FROM pg_postmaster_start_time())
        FROM (SELECT max(term) AS term FROM public.ringleader_term) AS latest
        WHERE NOT pg_is_in_recovery() OR EXISTS (
            SELECT FROM pg_stat_activity WHERE backend_type = 'startup'
            AND wait_event IN ('RecoveryWalStream', 'RecoveryRetrieveRetryInterval'))") &&
        [[ $version ]] && echo "$version"
}

# Ends recovery on a new timeline, runs SQL $2, and writes term $1.
promote_standby() {
    run_sql "" "SET synchronous_commit = local;
        SET log_min_error_statement = panic;
        SELECT pg_promote(true, 86400);
        ${2:-}
        BEGIN; DELETE FROM public.ringleader_term; INSERT INTO public.ringleader_term VALUES ($1);
        COMMIT" 0 >/dev/null
}

initialize_copy() {
    write_configuration ""
    has_usable_copy || create_empty_copy
    exec_standby -c listen_addresses= &
    wait_for_server pg_isready -h "$directory"
    promote_standby 0 "$(print_schema)"
}

run_replica() {
    local method="" source="" term
    if [[ -e $repair_file ]]; then
        read -r method source term <"$repair_file"
        # After its term, the source may no longer have the newest data.
        [[ $RINGLEADER_ROLE == following && $RINGLEADER_TERM == "$term" ]] || method="" source=""
        # Remove the request first. If the source has failed, the next daemon starts the old copy.
        rm -f "$repair_file" "$directory/progress" "$data/postmaster.pid"
    fi
    write_configuration "$source"
    if [[ $method == rewind ]] && has_usable_copy; then
        rewind_copy "$source"
    elif [[ $method ]]; then
        clone_copy "$source"
    elif ! has_usable_copy; then
        create_empty_copy
    fi
    [[ -e $rewind_marker ]] || exec_standby
    exec_standby &
    wait_for_server pg_isready -h "$directory"
    rm "$rewind_marker"
    wait "$server_pid"
}

# Prints the copy's timeline in hexadecimal. It may have history files of later timelines too.
get_timeline() {
    local segments=("$data"/pg_wal/????????????????????????)
    echo "${segments[-1]: -24:8}"
}

request_repair() {
    echo "requesting a $1 in term $RINGLEADER_TERM: $3" >>"$directory/replica.log"
    write_file "$repair_file" <<<"$1 $2 $RINGLEADER_TERM"
    signal_replica
    exit_with_error "the local copy needs a $1 from $2: $3"
}

# Requests a repair unless the local copy, which ends at LSN $2, is an ancestor of the one on host $1.
require_ancestor() {
    local own leader fork_pattern history_files=("$data"/pg_wal/*.history)
    leader=$(run_sql "$1" "SELECT system_identifier FROM pg_control_system();
        SELECT pg_read_file('pg_wal/' || max(name)) FROM pg_ls_waldir() WHERE name ~ 'history$'")
    own=$(run_sql "" "SELECT system_identifier FROM pg_control_system()")
    own+=$'\n'$(cat "${history_files[-1]}" 2>/dev/null) || true
    # A timeline's history starts with its parent's. Cut the text after the last fork's LSN.
    own=${own%$'\t'*}$'\t'
    [[ $leader == "$own"* ]] || request_repair clone "$1" "its timeline is not in the leader's history"
    fork_pattern=$'\n'$((16#$(get_timeline)))$'\t([0-9A-F]+)/([0-9A-F]+)'
    if [[ $leader =~ $fork_pattern ]] &&
        (($2 > (16#${BASH_REMATCH[1]} << 32) + 16#${BASH_REMATCH[2]})); then
        request_repair rewind "$1" "it has writes that the leader lacks"
    fi
}

# Requests a clone from host $1 if the copy stays at LSN $3, behind the leader's LSN $2.
track_progress() {
    local last_state="" count=0
    read -r count last_state 2>/dev/null <"$directory/progress" || true
    if (($3 >= $2)) || [[ $last_state != "$RINGLEADER_TERM $3" ]]; then count=0; fi
    ((count < max_stalled_checks)) || request_repair clone "$1" "no progress in $count checks"
    echo "$((count + 1)) $RINGLEADER_TERM $3" >"$directory/progress"
}

follow_leader() {
    local reply term received_lsn sender version position daemon_pid
    [[ ! -e $repair_file ]] || signal_replica
    if daemon_pid=$(get_replica_pid) && [[ ! -e $data/postmaster.pid ]]; then
        exit_with_error "the local copy is being prepared by process $daemon_pid; see $directory/replica.log"
    fi
    reply=$(run_sql "" "SELECT (SELECT coalesce(max(term), 0) FROM public.ringleader_term),
        greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn(), '0/0') - '0/0',
        (SELECT sender_host FROM pg_stat_wal_receiver WHERE status = 'streaming')" 2>/dev/null) || true
    read -r term received_lsn sender <<<"$reply"
    track_progress "$1" "$2" "${received_lsn:-0}"
    [[ $term != "$RINGLEADER_TERM" || $sender != "$1" ]] || return 0
    version=$(get_version 2>/dev/null) ||
        exit_with_error "the local replica is in recovery; see $directory/replica.log"
    read -r _ position _ <<<"$version"
    require_ancestor "$1" "$position"
    write_configuration "$1"
    pg_ctl reload --silent -D "$data"
    exit_with_error "the local replica is synchronizing with $1"
}

exec_candidate() {
    has_usable_copy || exit_with_error "$data has no usable copy"
    write_configuration ""
    exec_standby
}

promote_candidate() {
    # Two members can choose the same timeline ID and fork at the same LSN. The new history file
    # inherits this comment, so require_ancestor can distinguish them.
    echo "# term $RINGLEADER_TERM" >>"$data/pg_wal/$(get_timeline).history"
    promote_standby "$RINGLEADER_TERM"
    local standby_names="ANY $min_replicas (ringleader)"
    ((min_replicas)) || standby_names=""
    write_configuration "" "$standby_names"
    pg_ctl reload --silent -D "$data"
}

maintain_primary() { :; }

# Clients can still write during this checkpoint, and it shortens the one at shutdown.
prepare_shutdown() {
    run_sql "" CHECKPOINT 5
}

run_action "$@"
