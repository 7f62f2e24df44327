"""`query` and `align`."""

import itertools
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foldsearch.cli.shared import (
    Device,
    LibraryOption,
    Output,
    Scheduler,
    Threads,
    skipping_errors,
    write,
)
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.outputs import check_report, is_ordinary_file

Chain = Annotated[
    str | None, Option(metavar="ID", help="Take only this chain of a structure query.")
]
Explain = Annotated[
    bool, Option("--explain", help="Show the features that each hit was ranked by.")
]


class Format(StrEnum):
    TABLE = "table"
    M8 = "m8"
    JSON = "json"
    TSV = "tsv"
    A3M = "a3m"
    SUMMARY = "summary"


class AlignmentFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class ModelFormat(StrEnum):
    PDB = "pdb"
    MMCIF = "mmcif"


def query(
    queries: Annotated[
        list[str], Argument(help="Sequences, structures or alignments; - reads standard input.")
    ],
    library: LibraryOption = None,
    top: Annotated[
        int, Option(min=1, metavar="N", help="Hits for each query, and for each region.")
    ] = 5,
    format: Annotated[Format, Option(help="What to print.")] = Format.TABLE,
    columns: Annotated[
        str | None, Option(metavar="A,B", help="The columns of --format tsv.")
    ] = None,
    output: Output = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a report to open in a browser.")
    ] = None,
    models: Annotated[
        Path | None, Option(metavar="DIR", help="Also write 3D models and PIR alignments.")
    ] = None,
    model_format: Annotated[ModelFormat, Option(help="For --models.")] = ModelFormat.PDB,
    min_probability: Annotated[
        float, Option(min=0, max=1, metavar="P", help="Drop less likely hits.")
    ] = 0.0,
    max_evalue: Annotated[
        float, Option(min=0, metavar="E", show_default=False, help="Drop weaker hits.")
    ] = float("inf"),
    chain: Chain = None,
    msa: Annotated[
        bool, Option("--msa", help="Read a FASTA file as one protein's alignment.")
    ] = False,
    homologs: Annotated[
        str | None, Option(metavar="DB.fasta", help="Build each query's alignment from these.")
    ] = None,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Compute features for every template.")
    ] = False,
    all_features: Annotated[
        bool, Option("--all-features", help="Rank with every feature group.")
    ] = False,
    prefilter: Annotated[
        bool, Option(help="Above 100,000 templates, scan only those most like the query.")
    ] = True,
    explain: Explain = False,
    threads: Threads = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
) -> None:
    """Find each protein's best templates. A batch with -o or --html resumes if it is run again."""
    from foldsearch.api import open_library, search
    from foldsearch.outputs import tables, text
    from foldsearch.progress import progress

    if columns is not None and format is not Format.TSV:
        raise FoldsearchError("--columns goes with --format tsv")
    if explain and format not in (Format.TABLE, Format.JSON):
        raise FoldsearchError("--explain goes with --format table or json")
    names = [name.strip() for name in columns.split(",")] if columns else tables.DEFAULT_COLUMNS
    tables.check_columns(names)
    for report in (output, html):
        check_report(report, [*queries, homologs])
    if output and html and output.resolve() == html.resolve():
        raise FoldsearchError(f"{html}: is given for both -o and --html")

    with skipping_errors() as on_error:
        opened = open_library(library)
        found = search(
            [name if name == "-" else Path(name) for name in queries], opened, top=top,
            threads=threads, min_probability=min_probability, max_evalue=max_evalue, chain=chain,
            msa=msa, homologs=homologs, exhaustive=exhaustive, all_features=all_features,
            prefilter=prefilter, device=device, scheduler=scheduler, on_error=on_error,
            resume=next(filter(is_ordinary_file, (output, html)), None),
        )  # fmt: skip
        results = iter(progress(found, "searching", "queries"))
        if (first := next(results, None)) is None:
            return
        results = itertools.chain([first], results)
        if models:
            from foldsearch.outputs.models import writing_models

            results = writing_models(results, opened, models, model_format, queries)
        if html:
            from foldsearch.outputs.report import writing_report

            results = writing_report(results, opened, html)
        writers = {
            Format.TABLE: text.as_table(results, explain=explain),
            Format.M8: tables.as_m8(results),
            Format.JSON: tables.as_json(results, explain=explain),
            Format.TSV: tables.as_tsv(results, names),
            Format.A3M: tables.as_a3m(results),
            Format.SUMMARY: tables.as_summary(results),
        }
        write(writers[format], output)


def align(
    query: Annotated[str, Argument(help="A file with one protein; - reads standard input.")],
    template: Annotated[
        str, Argument(help="A structure file, or the name of a library's template.")
    ],
    library: LibraryOption = None,
    end_to_end: Annotated[
        bool, Option("--end-to-end/--local", help="Align whole, or the likely part.")
    ] = False,
    format: Annotated[AlignmentFormat, Option(help="What to print.")] = AlignmentFormat.TEXT,
    output: Output = None,
    chain: Chain = None,
    template_chain: Annotated[
        str | None, Option(metavar="ID", help="The template's chain.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Align one protein to one template."""
    import json

    from foldsearch import api
    from foldsearch.outputs.fields import hit_record
    from foldsearch.outputs.text import as_alignment

    check_report(output, [query, template])
    hit = api.align(
        query if query == "-" else Path(query), template, library, end_to_end=end_to_end,
        chain=chain, template_chain=template_chain, threads=threads,
    )  # fmt: skip
    is_json = format is AlignmentFormat.JSON
    write([json.dumps(hit_record(hit)) + "\n" if is_json else as_alignment(hit)], output)
