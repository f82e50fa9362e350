"""Loads a student's submission as files, a build command and a run command, for grade.py."""

import io
import re
import shlex
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
# File stems that select the entry point when a submission has several programs.
MAIN_NAMES = ("mine", "main")
MAX_SUBMISSION_BYTES = 8 << 20
# A check starts hundreds of Java processes. These options reduce startup time and memory.
JAVAC = "javac -encoding UTF-8 -XDstringConcat=inline -d .classes"
JAVA = "java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xmx64m -cp .classes"


class GradingError(Exception):
    """A submission cannot be graded. The message gives the reason."""


@dataclass(frozen=True)
class Language:
    # The executable that the image must provide.
    tool: str
    # The helper library, which is added if the submission lacks it.
    helper: str = ""
    # A file can be the main program only if its content matches this regex.
    main_pattern: bytes = b""


LANGUAGES = {
    ".py": Language("python3", "python/ring.py"),
    ".java": Language("javac", "java/Ring.java", rb"\bvoid\s+main\s*\("),
    ".c": Language("gcc", "c/ring.h", rb"\bmain\s*\("),
    ".js": Language("node", "javascript/ring.js"),
    ".rb": Language("ruby"),
    ".pl": Language("perl"),
    ".sh": Language("sh"),
}
HELPER_NAMES = {Path(language.helper).name for language in LANGUAGES.values() if language.helper}

# Maps each path in the container to the file's content.
Files = dict[Path, bytes]


@dataclass
class Submission:
    files: Files
    tool: str
    build_command: str
    run_command: str

    def create_archive(self) -> bytes:
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for path, content in self.files.items():
                header = tarfile.TarInfo(str(path))
                # Uploads often lose their permission bits, and build scripts must be executable.
                header.size, header.mode = len(content), 0o755
                tar.addfile(header, io.BytesIO(content))
        return buffer.getvalue()


def load_submission(entry: Path, build_command: str | None, run_command: str | None) -> Submission:
    """Loads `entry`. `build_command` and `run_command`, if set, override the defaults."""
    files = read_submission_files(entry)
    if run_command:
        add_helpers(files, Path())
        return Submission(files, "sh", build_command or "", run_command)
    main_file = find_main_program(files)
    add_helpers(files, main_file.parent)
    default_build, run_command = get_default_commands(main_file, files)
    return Submission(
        files, LANGUAGES[main_file.suffix.lower()].tool, build_command or default_build, run_command
    )


def get_default_commands(main_file: Path, files: Files) -> tuple[str, str]:
    """Returns the build command and the run command for the language of `main_file`."""
    suffix = main_file.suffix.lower()
    sources = shlex.join(f"./{path}" for path in files if path.suffix == suffix)
    if suffix == ".java":
        package = re.search(rb"^\s*package\s+([\w.]+)", files[main_file], re.MULTILINE)
        name = f"{package[1].decode()}.{main_file.stem}" if package else main_file.stem
        return f"{JAVAC} {sources}", f"{JAVA} {shlex.quote(name)}"
    if suffix == ".c":
        return f"gcc -O1 -o .program {sources} -lm", "./.program"
    return "", shlex.join([LANGUAGES[suffix].tool, f"./{main_file}"])


def add_helpers(files: Files, directory: Path) -> None:
    names = {path.name for path in files}
    for suffix in {path.suffix.lower() for path in files} & LANGUAGES.keys():
        helper = EXAMPLES / LANGUAGES[suffix].helper
        if helper.is_file() and helper.name not in names:
            files[directory / helper.name] = helper.read_bytes()


def is_ignored_name(name: str) -> bool:
    return name.startswith(".") or name in ("__pycache__", "__MACOSX")


def read_submission_files(entry: Path) -> Files:
    if entry.is_symlink():
        raise GradingError("the entry is a symbolic link, which could expose a host file")
    if not entry.is_file() and not entry.is_dir():
        raise GradingError("the entry is neither a regular file nor a directory")
    paths = list(walk_files(entry)) if entry.is_dir() else [entry]
    if sum(path.stat().st_size for path in paths) > MAX_SUBMISSION_BYTES:
        raise GradingError(f"the submission exceeds {MAX_SUBMISSION_BYTES >> 20} MiB")
    if entry.is_dir():
        return {path.relative_to(entry): path.read_bytes() for path in paths}
    # Under its own name, a file such as json.py would shadow a standard library module.
    content, suffix = entry.read_bytes(), entry.suffix.lower()
    stem = find_java_class_name(content) if suffix == ".java" else "mine"
    return {Path(stem + suffix): content}


def find_java_class_name(source: bytes) -> str:
    """Returns the class that the file must be named after: the public one, or else the first."""
    patterns = (rb"^public\s+(?:final\s+)?class\s+(\w+)", rb"^(?:final\s+)?class\s+(\w+)")
    matches = (re.search(pattern, source, re.MULTILINE) for pattern in patterns)
    return next((match[1].decode() for match in matches if match), "Mine")


def walk_files(directory: Path) -> Iterator[Path]:
    for child in sorted(directory.iterdir()):
        if is_ignored_name(child.name) or child.is_symlink():
            continue
        if child.is_dir():
            yield from walk_files(child)
        elif child.is_file():
            yield child


def find_main_program(files: Files) -> Path:
    def is_program(path: Path) -> bool:
        language = LANGUAGES.get(path.suffix.lower())
        return bool(
            language
            and path.name not in HELPER_NAMES
            and re.search(language.main_pattern, files[path])
        )

    programs = list(filter(is_program, files))
    if not programs:
        raise GradingError(f"no main program with an extension in {', '.join(LANGUAGES)}")
    candidates = [path for path in programs if path.stem.lower() in MAIN_NAMES] or programs
    if len(candidates) > 1:
        names = ", ".join(map(str, candidates))
        raise GradingError(f"found several programs ({names}): name exactly one mine or main")
    return candidates[0]
