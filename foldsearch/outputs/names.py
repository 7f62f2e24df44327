"""File names made from users' names."""

import re


class FileNames:
    """Gives names that are safe for any file system and shell, and distinct in any case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, name: str) -> str:
        safe = candidate = re.sub(r"[^\w.+-]|^[.-]", "_", name, flags=re.ASCII)[:80]
        number = 1
        while candidate.lower() in self._taken:
            number += 1
            candidate = f"{safe}_{number}"
        self._taken.add(candidate.lower())
        return candidate
