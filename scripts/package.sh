#!/bin/sh
# Builds a tarball of both binaries, statically linked, with manual pages and shell completions.
# Prints the path of the tarball. Usage: package.sh [DIRECTORY]
set -eu
root=$(dirname "$0")/..
staging_dir=$(mktemp -d)
trap 'rm -rf "$staging_dir"' EXIT
"$root/scripts/build-static.sh" "$staging_dir/files" launcher node
cp "$root/README.md" "$root/LICENSE" "$staging_dir/files"
"$staging_dir/files/launcher" man "$staging_dir/files/man/man1"
mkdir "$staging_dir/files/completions"
"$staging_dir/files/launcher" completions bash >"$staging_dir/files/completions/launcher.bash"
"$staging_dir/files/launcher" completions zsh >"$staging_dir/files/completions/_launcher"
"$staging_dir/files/launcher" completions fish >"$staging_dir/files/completions/launcher.fish"
name=ringleader-$("$staging_dir/files/launcher" --version | cut -d' ' -f2)-$(uname -m)-linux
mv "$staging_dir/files" "$staging_dir/$name"
tar -C "$staging_dir" --owner=0 --group=0 --mode=go=rX -czf "${1:-.}/$name.tar.gz" "$name"
echo "${1:-.}/$name.tar.gz"
