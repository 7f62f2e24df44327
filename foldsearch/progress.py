"""Progress bars, on standard error and only where that is a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def progress(
    items: Iterable[Item], doing: str, unit: str, total: int | None = None
) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, doing, total, leave=False, unit=f" {unit}", delay=2)
