# shellcheck shell=sh disable=SC2154
dir=${XDG_CACHE_HOME:-$HOME/.cache}/ringleader
bin=$dir/launcher-$hash
new=

fail() {
    rm -f "$new"
    echo "ringleader-$1"
    exit 1
}

# ssh buffers megabytes, so only the receiver can measure the progress.
report_progress() {
    while sleep 1 >/dev/null && test -f "$new"; do
        echo "ringleader-received $(($(wc -c <"$new")))"
    done
}

receive() {
    echo ringleader-wants-copy
    report_progress 2>/dev/null &
    head -c "$size" >"$new"
    { kill -9 $! && wait $!; } 2>/dev/null
    test $(($(wc -c <"$new"))) -eq "$size"
}

if ! test -x "$bin"; then
    { mkdir -p "$dir" && new=$(mktemp "$dir/new.XXXXXX"); } || fail "cannot-write $dir"
    # An empty file runs on any processor, so this tests only the directory.
    { chmod 700 "$new" && "$new"; } || fail "noexec $dir"
    # Hosts may share $HOME, and a copy may be truncated: rename only a complete file.
    { receive && mv -f "$new" "$bin"; } || fail "cannot-write $dir"
fi
"$bin" --version >/dev/null </dev/null || fail "cannot-run $(uname -sm)"
