#!/bin/bash
# Imports substitutes for the Dockerfile's two base images, built from local files,
# so that the Dockerfile can be tested where no image can be pulled.
set -euo pipefail
cd "$(dirname "$0")/.."
staging_dir=$(mktemp -d)
trap 'rm -rf "$staging_dir"' EXIT

# Writes to stdout a root file system tarball of the given Debian packages and their dependencies.
archive_packages() {
    apt-cache depends --recurse --installed --important "$@" | grep '^[a-z]' |
        { xargs dpkg --listfiles 2>/dev/null || true; } | grep '^/.' |
        sed -E 's#^/(bin|sbin|lib|lib64)/#/usr/\1/#' | cat - <(printf '%s\n' /tmp /bin /lib /lib64) |
        grep -vE '^/usr/share/(doc|man|locale)/' | sort -u |
        tar --create --no-recursion --ignore-failed-read --files-from=- 2>/dev/null
}

archive_packages dash coreutils tar python3 | docker import - ringleader-stand-in-python

archive_packages dash coreutils gcc libc6-dev >"$staging_dir/builder.tar"
mkdir -p "$staging_dir/root/"{.cargo,usr/bin}
cargo vendor --quiet --locked "$staging_dir/root/vendor"
printf '%s\n' '[source.crates-io]' 'replace-with = "vendored"' \
    '[source.vendored]' 'directory = "/vendor"' >"$staging_dir/root/.cargo/config.toml"
ln -s gcc "$staging_dir/root/usr/bin/cc"
tar --append --file "$staging_dir/builder.tar" -C "$staging_dir/root" .cargo vendor usr/bin/cc
tar --append --file "$staging_dir/builder.tar" -C "$(rustc --print sysroot)" \
    --transform 's#^#rust/#S' bin/cargo bin/rustc lib
docker import --change 'ENV PATH=/rust/bin:/usr/bin' \
    "$staging_dir/builder.tar" ringleader-stand-in-rust
