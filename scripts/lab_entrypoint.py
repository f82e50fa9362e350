"""Starts the launcher in the lab image. Root first switches to the mounted directory's owner.

Root has only the SETUID and SETGID capabilities, so it cannot read other users' private files.
"""

import os
import sys
import tempfile
from pathlib import Path

# The Compose mount point of the ring's key, which the image's unprivileged user owns.
KEY_FILE = Path("/key/ring.key")


def read_as_owner(file: Path) -> bytes:
    os.seteuid(file.stat().st_uid)
    content = file.read_bytes()
    os.seteuid(0)
    return content


def switch_to_owner(directory: Path) -> None:
    owner = directory.stat()
    os.setgroups([])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)


def write_private_file(content: bytes) -> str:
    with tempfile.NamedTemporaryFile(delete=False) as file:
        file.write(content)
    return file.name


arguments = sys.argv[1:]
if os.getuid() == 0:
    key = read_as_owner(KEY_FILE) if KEY_FILE.exists() else None
    # Use the absolute path, because stat(".") requires search permission on the directory.
    switch_to_owner(Path.cwd())
    if key is not None:
        key_copy = write_private_file(key)
        arguments = [key_copy if argument == str(KEY_FILE) else argument for argument in arguments]
os.execvp("launcher", ["launcher", *arguments])
