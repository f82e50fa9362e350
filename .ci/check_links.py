#!/usr/bin/env python3
"""Checks the links in Markdown files: check_links.py FILE...

Each linked file must exist, and each #anchor must match a heading. External URLs are skipped.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]:\s+(\S+)")
HEADING = re.compile(r"#{1,6} +(.*)")
CODE_SPAN = re.compile(r"`[^`]*`")


def iter_prose_lines(file: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is outside a fenced code block, with its line number."""
    in_code_block = False
    for line_number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if line.lstrip().startswith("```"):
            in_code_block = not in_code_block
        elif not in_code_block:
            yield line_number, line


def collect_anchors(file: Path) -> set[str]:
    """Returns the anchors that GitHub generates from the headings of `file`."""
    slug_counts = Counter(
        re.sub(r"[^\w\- ]", "", heading[1].strip().lower()).replace(" ", "-")
        for _, line in iter_prose_lines(file)
        if (heading := HEADING.match(line))
    )
    # A repeated heading gets a numeric suffix from its second occurrence.
    return {
        f"{name}-{i}" if i else name for name, count in slug_counts.items() for i in range(count)
    }


def find_link_error(file: Path, link: str) -> str | None:
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return None
    target = file.parent / unquote(url.path) if url.path else file
    if not target.exists():
        return "no such file"
    if (
        url.fragment
        and target.suffix == ".md"
        and unquote(url.fragment) not in collect_anchors(target)
    ):
        return "no such heading"
    return None


def main() -> int:
    link_count = broken_count = 0
    for file in map(Path, sys.argv[1:]):
        for line_number, line in iter_prose_lines(file):
            for inline, reference in LINK.findall(CODE_SPAN.sub("", line)):
                link_count += 1
                if error := find_link_error(file, inline or reference):
                    broken_count += 1
                    print(f"{file}:{line_number}: {inline or reference}: {error}")
    print(f"{link_count} links, {broken_count} broken")
    return 1 if broken_count else 0


if __name__ == "__main__":
    sys.exit(main())
