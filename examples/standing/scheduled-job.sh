#!/bin/sh
# Runs a cron job on one member at a time. All members must share DIRECTORY.
#     scheduled-job.sh due DIRECTORY minute|hour|day [TIME]    in every host's crontab
#     scheduled-job.sh run DIRECTORY JOB [ARGUMENT...]         as the node's command
# A slot is one scheduled run. It is a file in DIRECTORY/due, which moves to DIRECTORY/done.
set -eu
max_due_count=100
max_done_count=100
newline='
'

exit_with_usage() {
    echo "usage: $0 due DIRECTORY minute|hour|day [TIME], or $0 run DIRECTORY JOB [ARGUMENT...]" >&2
    exit 2
}

log() {
    echo "scheduled-job: $1" >&2
}

# Every host derives the same name from its own clock, so a slot is recorded once.
record_due_slot() {
    seconds=$(date -d "${2:-now}" +%s)
    case $1 in
    minute) slot=$(date -u -d "@$seconds" +%Y-%m-%dT%H%MZ) ;;
    hour) slot=$(date -u -d "@$seconds" +%Y-%m-%dT%HZ) ;;
    day) slot=$(date -d "@$seconds" +%Y-%m-%d) ;;
    *) exit_with_usage ;;
    esac
    set -- "$directory"/due/*
    if [ $# -ge $max_due_count ] && [ ! -e "$directory/due/$slot" ]; then
        log "slot $slot is not recorded, because $# slots are waiting in $directory/due"
        exit 1
    fi
    touch "$directory/due/$slot"
    sync "$directory/due"
}

run_slot() {
    # If the completion cannot be recorded, fail now. Otherwise the job would run again and again.
    touch "$directory/due" "$directory/done"
    log "slot $slot starts"
    exit_code=0
    RINGLEADER_SLOT=$slot "$@" || exit_code=$?
    if [ $exit_code != 0 ]; then
        # The signal that ends a term may reach the job before it reaches this script.
        sleep 1
        if $is_stopping; then
            log "slot $slot was interrupted, and stays due"
            exit 0
        fi
    fi
    # A handover also signals `mv`, which must not lose the record of a job that has finished.
    (
        trap '' TERM
        mv "$directory/due/$slot" "$directory/done/$slot"
        sync "$directory/done"
    )
    log "slot $slot is done, with exit code $exit_code"
}

# shellcheck disable=SC2012 # Slot names have no special characters.
delete_old_records() {
    ls -t "$directory/done" | tail -n +$((max_done_count + 1)) |
        while read -r old_slot; do rm -f "$directory/done/$old_slot"; done
}

run_due_slots() {
    is_stopping=false
    trap 'is_stopping=true' TERM
    command -v "$1" >/dev/null || { log "the job $1 is not found"; exit 1; }
    until $is_stopping; do
        due_slots=$(ls "$directory/due")
        slot=${due_slots%%"$newline"*}
        if [ -z "$slot" ]; then
            sleep 1
            continue
        fi
        # Read the directory: NFS may answer a test of one name from a stale cache.
        done_slots=$(ls "$directory/done")
        case $newline$done_slots$newline in
        # A host with a late clock has recorded the slot again.
        *"$newline$slot$newline"*) rm -f "$directory/due/$slot" ;;
        *)
            run_slot "$@"
            delete_old_records
            ;;
        esac
    done
}

[ $# -ge 3 ] || exit_with_usage
action=$1
directory=$2
shift 2
# DIRECTORY is never created here: if its file system is not mounted, that must be an error.
[ -d "$directory" ] || { log "$directory is not a directory"; exit 1; }
mkdir -p "$directory/due" "$directory/done"

case $action in
due) record_due_slot "$@" ;;
run) run_due_slots "$@" ;;
*) exit_with_usage ;;
esac
