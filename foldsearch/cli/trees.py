"""`trees train`, `trees show` and `trees evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from foldsearch.cli.shared import Force, Threads, new_app, write
from foldsearch.library.errors import FoldsearchError
from foldsearch.library.evdtree.settings import Criterion, Pruning, Settings
from foldsearch.library.formats.files import naming
from foldsearch.library.outputs import check_new, check_output, check_report

if TYPE_CHECKING:
    from foldsearch.library.evdtree.learning import Examples
    from foldsearch.library.evdtree.trees import Trees

app = new_app("Train, show or evaluate EvDTree's substitution trees.")

Families = Annotated[
    Path, Argument(help="A folder or archive of alignments, each beside its members' structures.")
]
Domains = Annotated[
    Path | None, Option(metavar="FILE", help="Domain ranges, to leave out their interfaces.")
]
SmallestCluster = Annotated[
    int, Option(min=1, metavar="N", help="Substitutions in a node, at least.")
]
Identity = Annotated[
    float, Option(min=0, max=100, metavar="PERCENT", help="Leave out closer pairs.")
]


@app.command()
def train(
    families: Families,
    output: Annotated[
        Path, Option("--output", "-o", metavar="trees.json", help="The file to write.")
    ],
    depth: Annotated[
        int, Option(min=0, max=9, metavar="N", help="Tests from root to leaf, at most.")
    ] = Settings.depth,
    smallest_cluster: SmallestCluster = Settings.smallest_cluster,
    balance: Annotated[
        float, Option(min=0, max=1, metavar="X", help="A split's smaller side over its larger.")
    ] = Settings.balance,
    criterion: Annotated[Criterion, Option(help="What a split minimises.")] = Settings.criterion,
    pruning: Annotated[
        Pruning, Option(help="What a split must lower to be kept.")
    ] = Settings.pruning,
    pruning_share: Annotated[
        float, Option(min=0, max=0.9, metavar="X", help="Families kept for that.")
    ] = Settings.pruning_share,
    family_weight: Annotated[
        bool, Option(help="Give each family equal say.")
    ] = Settings.family_weight,
    identity_weight: Annotated[
        bool, Option(help="Give close pairs less.")
    ] = Settings.identity_weight,
    highest_identity: Identity = Settings.highest_identity,
    domains: Domains = None,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="Picks the pruning families.")
    ] = Settings.seed,
    force: Force = False,
    threads: Threads = None,
) -> None:
    """Learn trees from families of aligned structures."""
    from foldsearch.library.evdtree.learning import learn
    from foldsearch.library.outputs import written_whole

    check_output(output, [families, domains])
    check_new(output, force=force)
    settings = Settings(
        depth, smallest_cluster, balance, criterion, pruning, pruning_share, family_weight,
        identity_weight, highest_identity, seed=seed,
    )  # fmt: skip
    trees = learn(_examples(families, domains, settings, threads), settings)
    with naming(str(output)), written_whole(output) as partial:
        partial.write_text(trees.to_json())


@app.command()
def show(
    trees: Annotated[
        Path | None, Argument(help="From `trees train`. The default is the shipped set.")
    ] = None,
    residue: Annotated[
        str | None, Option(metavar="LETTER", help="Show this type's whole tree.")
    ] = None,
    detail: Annotated[
        str, Option(metavar="LEVEL", help="atoms, backbone, trace or sequence.")
    ] = "atoms",
    draw: Annotated[
        Path | None, Option(metavar="FILE", help="Draw that tree, as PNG, SVG or PDF.")
    ] = None,
) -> None:
    """Show each residue type's first split, or one tree with its profiles."""
    from foldsearch.outputs import trees as output

    loaded = _trees(trees)
    if residue is None and draw is None:
        write([output.first_splits(loaded)])
    elif draw is None:
        write([output.as_text(loaded, output.root_of(loaded, residue, detail))])
    else:
        check_report(draw, [trees])
        output.draw(loaded, output.root_of(loaded, residue, detail), draw)


@app.command()
def evaluate(
    families: Families,
    trees: Annotated[
        Path | None, Option(metavar="FILE", help="The default is the shipped set.")
    ] = None,
    leave_one_out: Annotated[
        bool, Option("--leave-one-out", help="Also score each family under trees from the others.")
    ] = False,
    smallest_cluster: SmallestCluster = Settings.smallest_cluster,
    highest_identity: Identity = 100,
    domains: Domains = None,
    threads: Threads = None,
) -> None:
    """Give the mean rank of the families' substitutions: 1 is perfect, and 10.5 is chance."""
    from foldsearch.outputs.trees import rank_table
    from foldsearch.trees import compare_ranks, leave_one_family_out

    loaded = _trees(trees)
    settings = Settings(smallest_cluster=smallest_cluster, highest_identity=highest_identity)
    examples = _examples(families, domains, settings, threads)
    totals = compare_ranks(loaded, examples)
    if leave_one_out:
        totals["own trees"] = leave_one_family_out(examples, settings)
    write([rank_table(totals)])


def _trees(path: Path | None) -> "Trees":
    from foldsearch.library.bundle import Bundle
    from foldsearch.library.evdtree.trees import Trees

    return Trees.load(path) if path else Bundle.load().trees


def _examples(
    families: Path, domains: Path | None, settings: Settings, threads: int | None
) -> "Examples":
    from foldsearch.library.bundle import Bundle
    from foldsearch.library.evdtree.families import read_families
    from foldsearch.library.formats.domains import read_domains
    from foldsearch.library.model import Model
    from foldsearch.trees import collect_examples

    read = read_families(families, read_domains(domains) if domains else None)
    examples = collect_examples(read, Model(Bundle.load()), settings, threads)
    if not examples.counts.any():
        raise FoldsearchError(
            f"{families}: no two members at most {settings.highest_identity:g}% identical superpose"
        )
    return examples
