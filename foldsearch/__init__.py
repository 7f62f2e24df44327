"""Fold recognition from a single protein sequence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldsearch.api import align, search
    from foldsearch.indexing import index
    from foldsearch.library.errors import FoldsearchError
    from foldsearch.library.protein import Protein
    from foldsearch.library.store import Library
    from foldsearch.outputs.tables import to_dataframe
    from foldsearch.results import Alignment, Hit, Region, Result

__all__ = [
    "Alignment",
    "FoldsearchError",
    "Hit",
    "Library",
    "Protein",
    "Region",
    "Result",
    "align",
    "index",
    "search",
    "to_dataframe",
]

# Each is imported when first used, so that `foldsearch --help` doesn't wait for numba.
_MODULES = {
    "FoldsearchError": "library.errors",
    "Library": "library.store",
    "Protein": "library.protein",
    "align": "api",
    "index": "indexing",
    "search": "api",
    "to_dataframe": "outputs.tables",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'results')}"), name)
