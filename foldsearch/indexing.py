"""Building and editing libraries, so that no failure or second writer loses anything."""

import glob
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from foldsearch.cluster import spread
from foldsearch.journal import journal_for
from foldsearch.library.bundle import Bundle
from foldsearch.library.devices import CPU
from foldsearch.library.errors import FoldsearchError, NothingLeft
from foldsearch.library.evdtree.trees import Trees
from foldsearch.library.formats.files import StrPath, naming
from foldsearch.library.formats.labels import read_codes, read_names
from foldsearch.library.inputs import OnError, combined, read_templates, stop, with_alignments
from foldsearch.library.labels import labelled
from foldsearch.library.model import Model
from foldsearch.library.outputs import check_new, check_output
from foldsearch.library.protein import Protein
from foldsearch.library.store import Library
from foldsearch.library.store_writer import write_library
from foldsearch.library.template import Residues, Template
from foldsearch.progress import progress

_log = logging.getLogger(__name__)


def index(
    inputs: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    labels: StrPath | None = None,
    names: StrPath | None = None,
    alignments: StrPath | None = None,
    trees: StrPath | None = None,
    bundle: StrPath | None = None,
    append: bool = False,
    force: bool = False,
    threads: int | None = None,
    cache: StrPath | None = None,
    device: str = CPU,
    scheduler: str | None = None,
    on_error: OnError = stop,
) -> Library:
    """Make a library of the structures and sequences in files, folders and tar archives.

    An interrupted call resumes where it stopped. `cache` names a folder that keeps ESM-2's
    readings, for those who index the same sequences again and again.
    """
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    check_output(output, [*inputs, labels, names, alignments, trees, bundle])
    with sole_writer(Path(output), may_exist=append or force):
        old = [Library(output)] if append and Path(output).exists() else []
        models = Bundle.load(bundle) if bundle else old[0].bundle if old else Bundle.load()
        if trees:
            models = replace(models, trees=Trees.load(trees))
        codes, class_names = (
            read_codes(labels) if labels else {},
            read_names(names) if names else {},
        )
        proteins, unused = labelled(read_templates(inputs, on_error, _proteins_of(old)), codes)
        if not proteins:
            raise NothingLeft(f"{output}: not written, as the inputs hold no usable protein")
        if unused:
            _log.warning(
                "%s: %d of the labels match no template: %s", labels, len(unused), _some(unused)
            )
        if alignments:
            proteins = with_alignments(proteins, alignments, on_error)
        model = Model(models, Path(cache).absolute() if cache else None, device)
        build(
            Path(output), proteins, model, class_names, sources=old, threads=threads,
            scheduler=scheduler,
        )  # fmt: skip
    return Library(output)


def merge(
    libraries: Sequence[StrPath],
    output: StrPath,
    *,
    force: bool = False,
    threads: int | None = None,
) -> Library:
    """Join libraries. Templates that another bundle made are made again with the first one's."""
    check_output(output, libraries)
    with sole_writer(Path(output), may_exist=force):
        sources = [Library(path) for path in libraries]
        proteins = combined(_proteins_of(sources))
        build(
            Path(output), proteins, Model(sources[0].bundle), {}, sources=sources, threads=threads
        )
    return Library(output)


def remove(
    library: StrPath, templates: Iterable[str], output: StrPath, *, force: bool = False
) -> Library:
    """Write a copy of a library without the named templates."""
    check_output(output, [library])
    with sole_writer(Path(output), may_exist=force):
        source, unwanted = Library(library), set(templates)
        if absent := sorted(unwanted - set(source.names)):
            raise FoldsearchError(f"{library}: has no template named {_some(absent)}")
        kept = [protein for protein in _proteins_of([source]) if protein.name not in unwanted]
        if not kept:
            raise FoldsearchError(f"{library}: removing these would leave no template")
        build(Path(output), kept, Model(source.bundle), {}, sources=[source])
    return Library(output)


def build(
    output: Path,
    proteins: Sequence[Protein],
    model: Model,
    class_names: Mapping[str, str],
    *,
    sources: Sequence[Library] = (),
    threads: int | None = None,
    scheduler: str | None = None,
    compact: bool = False,
) -> None:
    """Write the proteins' library, taking from `sources` their class names, and each template
    that would come out the same if it were made again.
    """
    bundle = model.bundle
    ready = {
        protein.digest(): (source, number)
        for source in sources
        if source.bundle.template_digest == bundle.template_digest
        for number, protein in enumerate(_proteins_of([source]))
    }
    class_names = {
        k: v for source in reversed(sources) for k, v in source.class_names.items()
    } | dict(class_names)

    with journal_for(output) as journal:
        by_sequence: dict[str, dict[bytes, Protein]] = defaultdict(dict)
        for protein in proteins:
            digest = protein.digest()
            if digest not in ready and journal.get(bundle.template_digest + digest) is None:
                by_sequence[protein.sequence][digest] = protein

        jobs = (list(forms.values()) for forms in by_sequence.values())
        made = spread(model.templates, jobs, threads, scheduler)
        for templates in progress(made, "indexing", "sequences", len(by_sequence)):
            for each in templates:
                record = vars(each.residues), each.profile, each.signatures
                journal.put(bundle.template_digest + each.protein.digest(), record)

        def template(protein: Protein) -> Template:
            if (digest := protein.digest()) in ready:
                source, number = ready[digest]
                return replace(source.template(number), protein=protein)
            residues, *rest = journal.get(bundle.template_digest + digest)
            return Template(protein, Residues(**residues), *rest)

        write_library(output, map(template, proteins), class_names, bundle, compact=compact)


def _proteins_of(libraries: Iterable[Library]) -> Iterator[Protein]:
    return (library.protein(number) for library in libraries for number in range(len(library)))


@contextmanager
def sole_writer(output: Path, *, may_exist: bool) -> Iterator[None]:
    """Waits for any other writer, and clears away what a killed one left."""
    target = output.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    with naming(str(output)):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            _log.warning("%s: waiting for another foldsearch that is writing it", output)
            lock.acquire()
    try:
        check_new(output, force=may_exist)
        for abandoned in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
            abandoned.unlink()
        yield
    finally:
        lock.release()


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
