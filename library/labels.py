"""Class codes: SCOP's `c.1.2.3` and CATH's `3.20.20.70`, and what they mean."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from foldsearch.library.protein import Protein

LEVELS = ("fold", "superfamily", "family")

_CATH = re.compile(r"[1-6]\.\d*0\.\d+\.\d+(\.\d+)*")


def class_name(code: str, names: Mapping[str, str]) -> str:
    """The name of the code's fold and of the finest level below that has one, else of its class."""
    parts = code.split(".")
    broad, *finer = (names.get(".".join(parts[:depth]), "") for depth in range(1, len(parts) + 1))
    named = [name for name in finer if name] or [broad]
    return ": ".join(dict.fromkeys([named[0], named[-1]]))


def labelled(
    proteins: Sequence[Protein], codes: Mapping[str, str]
) -> tuple[list[Protein], list[str]]:
    """The proteins with their class codes, and the labels' names that match none of them.

    A name in another case matches too, unless that is all that tells two proteins apart.
    """
    names = {protein.name for protein in proteins}
    uses = Counter(name.lower() for name in names)
    loose = {
        name.lower(): code
        for name, code in codes.items()
        if name not in names and uses[name.lower()] == 1
    }
    found = (codes.get(protein.name) or loose.get(protein.name.lower()) for protein in proteins)
    return (
        [
            replace(p, sccs=code, inferred=False) if code else p
            for p, code in zip(proteins, found, strict=True)
        ],
        [name for name in codes if name not in names and name.lower() not in loose],
    )


def level_depths(codes: Sequence[str]) -> dict[str, int]:
    """How many leading fields two codes must share at each level that the codes go down to.

    For CATH the levels are topology, homologous superfamily and 35% sequence family.
    """
    # Early SCOP numbered its classes too, but CATH's architectures are multiples of ten.
    is_cath = sum(bool(_CATH.fullmatch(code)) for code in codes) > 0.8 * len(codes)
    deepest = max((code.count(".") + 1 for code in codes), default=0)
    return {
        level: depth for depth, level in enumerate(LEVELS, 3 if is_cath else 2) if depth <= deepest
    }
