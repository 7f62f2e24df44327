"""`search` and `align`, for sequences in whatever form the caller has them."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from foldsearch.architecture import align_protein, search_protein
from foldsearch.catalogue import locate
from foldsearch.cluster import spread
from foldsearch.engine import Engine, Options
from foldsearch.library.devices import CPU
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import File, StrPath, naming
from foldsearch.library.inputs import OnError, distinctly_named, parse, read_proteins, stop
from foldsearch.library.model import Model
from foldsearch.library.parallel import in_order
from foldsearch.library.protein import Protein
from foldsearch.library.store import Library
from foldsearch.library.template import OneTemplate
from foldsearch.results import Hit, Result
from foldsearch.resuming import resuming

if TYPE_CHECKING:
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

Source: TypeAlias = "StrPath | Protein | SeqRecord | Seq"
"""A file's path, a sequence, FASTA text, a Biopython record or a `Protein`."""

_UNNAMED = "query"


def search(
    queries: "Source | Iterable[Source]",
    library: StrPath | Library | None = None,
    *,
    top: int = 5,
    threads: int | None = None,
    min_probability: float = 0.0,
    max_evalue: float = float("inf"),
    chain: str | None = None,
    msa: bool = False,
    homologs: StrPath | None = None,
    exhaustive: bool = False,
    all_features: bool = False,
    prefilter: bool = True,
    device: str = CPU,
    scheduler: str | None = None,
    resume: StrPath | None = None,
    on_error: OnError = stop,
) -> Iterator[Result]:
    """Each query's best templates, in the order of the queries, as each is finished.

    The options are those of `foldsearch query`. A bad file or record raises `FoldsearchError`,
    unless `on_error` is given: then it is passed that error, and the search goes on.
    `resume` names the file that the results are for: until the last is done they are also kept
    beside it, and the same call again searches only with the queries that are left.
    """
    opened, options = open_library(library), Options(top, exhaustive, all_features, prefilter)
    engine, database = _engine(opened, device), None
    if homologs is not None:
        from foldsearch.library.homologs import Homologs  # Only this needs HMMER.

        database = Homologs(homologs, on_error)

    def search_one(protein: Protein | None, threads: int) -> Result | None:
        if protein is None:
            return None
        if database is not None and protein.profile is None:
            protein = database.with_profile(protein)
        return search_protein(engine, protein, options, threads)

    batch = partial(spread, search_one, threads=threads, scheduler=scheduler)
    proteins = distinctly_named(_proteins(queries, on_error, chain, msa))
    if resume is None:
        found = batch(proteins)
    else:
        settings = repr((options, device, database and database.fingerprint))
        found = resuming(batch, proteins, opened, settings, Path(resume))
    return (result.filtered(min_probability, max_evalue) for result in filter(None, found))


def align(
    query: Source,
    template: Source,
    library: StrPath | Library | None = None,
    *,
    end_to_end: bool = False,
    chain: str | None = None,
    template_chain: str | None = None,
    threads: int | None = None,
) -> Hit:
    """Align one protein to a structure or sequence, or to the library's template of that name.

    The E-value is what the hit would have in the library.
    """
    opened, protein = open_library(library), _only(query, chain)
    model = Model(opened.bundle)
    if isinstance(template, str) and not os.path.exists(template) and not _is_text(template, 30):
        index = opened.find(template)
        alone = OneTemplate(opened.template(index), opened.describe(index))
    else:
        (made,) = in_order(model.template, [_only(template, template_chain)], threads)
        alone = OneTemplate(made, made.protein.description)
    engine = Engine(alone, model, len(opened))

    (hit,) = in_order(partial(align_protein, engine, end_to_end=end_to_end), [protein], threads)
    return hit


def open_library(library: StrPath | Library | None) -> Library:
    """The last two libraries stay open between calls, for as long as their files don't change."""
    if isinstance(library, Library):
        return library
    path = locate(library)
    with naming(str(path)):
        status = path.stat()
    return _opened(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(2)
def _opened(path: Path, _version: tuple[int, ...]) -> Library:
    return Library(path)


@lru_cache(2)
def _engine(library: Library, device: str) -> Engine:
    return Engine(library, Model(library.bundle, device=device))


def _only(source: Source, chain: str | None) -> Protein:
    first, *others = _proteins(source, stop, chain, False)
    if others:
        advice = "pick a chain" if first.chain else "give one"
        raise FoldsearchError(f"{source}: holds {len(others) + 1} proteins: {advice}")
    return first


def _is_text(string: str, shortest: int = 1) -> bool:
    """Whether a string is a sequence or a file's content, rather than a name."""
    return (
        "\n" in string
        or string.startswith(">")
        or bool(re.fullmatch(rf"[A-Za-z *]{{{shortest},}}", string))
    )


def _proteins(
    source: "Source | Iterable[Source]", on_error: OnError, chain: str | None, msa: bool
) -> Iterator[Protein]:
    if isinstance(source, Protein):
        yield source
    elif isinstance(source, str) and _is_text(source) and not os.path.isfile(source):
        yield from parse(File(_UNNAMED, source.encode()), on_error, chain=chain, aligned=msa)
    elif isinstance(source, str | os.PathLike):
        yield from read_proteins(source, on_error, chain=chain, aligned=msa)
    elif type(source).__module__.startswith("Bio.") and hasattr(source, "translate"):
        name, description = (getattr(source, key, "") for key in ("id", "description"))
        name = _UNNAMED if name in ("", "<unknown id>") else name
        description = description.removeprefix(name).removeprefix("<unknown description>")
        text = f">{name} {' '.join(description.split())}\n{getattr(source, 'seq', source)}"
        yield from parse(File(name, text.encode()), on_error)
    else:
        for each in source:
            yield from _proteins(each, on_error, chain, msa)
