"""The commands, their own flags and their help."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from graphlearn.cli import _flags as flags

_READING = "Reading files (seldom needed)"
_SECTIONS = {
    "Options": (),
    "Related rows": ("groups", "time", "links"),
    "Draws, for statistics": ("draws", "seed", "original", "shift", "survival"),
    _READING: (),
}


def _section_of(option: click.Parameter) -> str:
    if isinstance(option, flags.ReadingOption):
        return _READING
    return next((title for title, names in _SECTIONS.items() if option.name in names), "Options")


class _Command(click.Command):
    """Lists its flags in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title in _SECTIONS:
            records = (each.get_help_record(ctx) for each in options if _section_of(each) == title)
            if rows := list(filter(None, records)):
                with formatter.section(title):
                    formatter.write_dl(rows)


class _Program(click.Group):
    """Takes arguments as typed: on Windows, click would expand the ``?`` of ``--missing ?``."""

    command_class = _Command

    def main(self, *arguments: Any, **settings: Any) -> Any:
        return super().main(*arguments, **{"windows_expand_args": False, **settings})


def _times(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    times = [time.strip() for listed in given for time in listed.split(",")]
    if not all(time.replace(".", "", 1).isdecimal() for time in times):
        raise click.BadParameter("give times of 0 or more, with commas between, as in 365,1825.")
    return {time: float(time) for time in times}


def _run(command: str, arguments: dict[str, Any]) -> None:
    from graphlearn.cli._terminal import session
    from graphlearn.core import imported, task

    own = {
        option.name
        for option in click.get_current_context().command.params
        if isinstance(option, flags.ReadingOption)
    }
    # A line that shows for the whole command would run into results on the terminal.
    running = task(f"Running {command}") if arguments.get("output") else nullcontext()
    with session(), running:
        module = imported(f"graphlearn.cli.commands._{command}")
        if "files" in arguments:
            from graphlearn.cli._data import with_unreadable_missing
            from graphlearn.io.tables import Options

            # Listed among the files, a nested one is guarded as any input is.
            nested = (n if Path(n).exists() else n.split("=", 1)[-1] for n in arguments["nest"])
            arguments["files"] += tuple(n for n in nested if n not in arguments["files"])
            molecules = arguments.pop("unreadable")
            reading = [name for name in arguments if name in {*own, "on", "nest", "ignore"}]
            options = Options(**{name: arguments.pop(name) for name in reading})
            arguments["options"] = with_unreadable_missing(arguments["files"], options, molecules)
        module.run(**arguments)


@click.group(
    cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="graphlearn", prog_name="graphlearn")
def main() -> None:
    """Learn from incomplete data: predict any missing cell of a record from what it has.

    A FILE is a CSV or other delimited text, an Excel workbook, Parquet, JSON Lines, SPSS, Stata,
    SAS, FASTA, SMILES or SDF. Results go to standard output as CSV, and notices to standard error.

    \b
    Example:
      graphlearn inspect patients.xlsx
      graphlearn fit patients.xlsx --target outcome -o outcome.model
      graphlearn predict outcome.model new.xlsx -o answers.xlsx
    """


@main.command()
def demo() -> None:
    """See the whole idea, on data that is already installed.

    Predicts the hidden parts of digits and fills the outages of a series. Prints scores, and saves
    two pictures in the current folder.

    \b
    Example:
      graphlearn demo
    """
    _run("demo", {})


@main.command()
@click.option("--gaps", is_flag=True, help="Show instead what each column's gaps go with.")
@click.option("--write-graph", metavar="GRAPH.json", help="Save the classes as a graph to edit.")
@click.option(
    "--suggest", is_flag=True, help="Keep in it only the relations that the rows support."
)
@flags.related
@flags.pretrained
@flags.ignore
@flags.output
@flags.files
def inspect(**arguments: Any) -> None:
    """Show each column's kind, gaps and doubtful cells.

    It points out cells that other commands refuse, numbers far from the rest, placeholders such as
    -999, and rare levels that look like misspellings.

    \b
    Example:
      graphlearn inspect patients.xlsx --write-graph graph.json
    """
    _run("inspect", arguments)


@main.command()
@click.option("-o", "--output", metavar="MODEL", required=True, help="Where to save the model.")
@click.option("--target", metavar="COL", help="The column to predict.")
@flags.plan
@flags.scheduler
@flags.files
def fit(**arguments: Any) -> None:
    """Learn a model from a table, and save it.

    With --target the model predicts that column. Without, it is a network that predicts any
    column from the others.

    With a target and no graph, the methods margin and perceptron use a star. Of a graph, the
    additive methods use the target's edges and the hyperedges.

    \b
    Examples:
      graphlearn fit patients.xlsx --target outcome -o outcome.model
      graphlearn fit cohort.sav --target days --event status=2 -o survival.model
      graphlearn fit papers.csv --target topic --links cites=paper -o topics.model
      graphlearn fit photos.csv --target label --pretrained file=facebook/dinov2-small -o m.model
      graphlearn fit customers.csv --nest orders.csv --on id --target churn -o churn.model
      graphlearn fit molecules.smi assays.csv --on id -o network.model
    """
    _run("fit", arguments)


@main.command()
@flags.saved_model
@click.option("--target", metavar="COL", help="The column to predict, for a network.")
@click.option("--explain", is_flag=True, help="Add what each column did for the answer.")
@click.option("--toward", metavar="LEVEL", help="The level that a + of --explain speaks for.")
@click.option(
    "--at",
    metavar="TIME,TIME",
    multiple=True,
    callback=_times,
    help="For a model of survival, add the chance of no event by each of these times.",
)
@flags.partial
@flags.output
@flags.scheduler
@flags.files
def predict(**arguments: Any) -> None:
    """Predict a column for every row of a table.

    The answer is in the column 'prediction', with probabilities or a 90% interval beside it. For a
    model of survival it is a risk, the log hazard ratio to the average subject.

    Columns that the model does not use, such as the id, come first. A row with nothing in it gets
    the training base rate, but blank lines are skipped. With --partial, a set also gets
    'suggestions': the ten likeliest members that it lacks, the best first. For a model of images,
    FILE may be a folder of them.

    \b
    Examples:
      graphlearn predict outcome.model new.xlsx --explain -o answers.xlsx
      graphlearn predict survival.model new.sav --at 365,1825
    """
    _run("predict", arguments)


@main.command()
@flags.saved_model
@click.option("--target", metavar="COL", required=True, help="The column that is wanted.")
@click.option(
    "--candidates",
    metavar="FILE",
    help="A table, or a folder of images, to choose from. By default the model's own.",
)
@flags.partial
@click.option(
    "-k", type=click.IntRange(min=1), default=10, metavar="N", help="How many to list (10)."
)
@flags.output
@flags.files
def rank(**arguments: Any) -> None:
    """List the candidates that best suit each row.

    It writes the row, the rank, a score that compares only within that row, and the candidate's own
    columns. The candidates need the target's columns, but a FASTA, SMILES or one-column file serves
    as it is. Of the flags for reading, only --decimal, --date-order and --unreadable with the
    target apply to it.

    \b
    Example:
      graphlearn rank network.model wanted.csv --target smiles --candidates stock.smi -k 5
    """
    named = arguments["unreadable"]
    others = [name for name in named if name != arguments["target"]]
    _run("rank", arguments | {"unreadable": others, "skip_unreadable": len(others) < len(named)})


@main.command()
@flags.optional_model
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Leave a label or object missing unless it is this likely (0 to 1). By default 0.5 for "
    "texts, names and the like, and 0 for other labels.",
)
@click.option(
    "--where",
    metavar="COL[:OTHER=VALUE]",
    multiple=True,
    help="Fill COL in just such rows (also !=, <, >, <=, >=), or with COL alone in all. "
    "May be repeated.",
)
@click.option("--limits", is_flag=True, help="Fill cells such as <0.7 and >100 within their bound.")
@click.option("--log", metavar="LOG", help="Also write a table of the cells that were filled.")
@click.option(
    "--same-format",
    is_flag=True,
    help="Write a copy of the file, with its layout and styles, in which only the fills differ. "
    "Not with --on or --nest.",
)
@click.option(
    "--draws",
    type=click.IntRange(min=1),
    metavar="N",
    help="Write N randomly completed copies, for statistics that are pooled over them.",
)
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="Another seed gives other draws."
)
@click.option(
    "--original",
    is_flag=True,
    help="Write the incomplete table first, as draw 0, and number the rows of each "
    "copy, as R's mice and Stata expect.",
)
@click.option(
    "--shift",
    metavar="COL=D[:OTHER=VALUE]",
    multiple=True,
    help="Add D to what is drawn for COL, in all rows or just in such ones, to test "
    "how much a result rests on gaps being at random. May be repeated.",
)
@click.option(
    "--survival",
    metavar="TIME,EVENT[=CODE]",
    help="Make the draws suit a model of the hazard of this follow-up.",
)
@flags.related
@flags.pretrained
@flags.ignore
@flags.output
@flags.scheduler
@flags.files
def fill(**arguments: Any) -> None:
    """Fill the gaps of a table, and keep the other cells as typed.

    One filled table is for prediction. For estimates and p-values, use --draws. A cell that does
    not apply, such as a non-smoker's cigarettes, stays empty unless --where names its column.

    A repeating id and a date are found, and relate the rows if that helps. --groups, --time and
    --links declare such columns.

    Several --where on one column must all hold, and if OTHER is itself missing, its fill decides.
    For each gap that stays, a notice gives the reason.

    \b
    Examples:
      graphlearn fill survey.csv --min-confidence 0.8 --log changes.csv -o filled.csv
      graphlearn fill survey.xlsx --same-format -o filled.xlsx
      graphlearn fill sensors.csv --groups station --time hour -o filled.csv
      graphlearn fill trial.dta --draws 20 --original --where 'pension:age>=65' -o copies.csv
    """
    _run("fill", arguments)


@main.command()
@flags.optional_model
@click.option("--target", metavar="COL", multiple=True, help="List only this column's cells.")
@click.option(
    "--top", type=click.IntRange(min=1), default=20, metavar="N", help="How many to list (20)."
)
@flags.related
@flags.pretrained
@flags.ignore
@flags.output
@flags.files
def audit(**arguments: Any) -> None:
    """List the cells that fit the rest of their row, and related rows, worst.

    Each comes with the value that was expected, and a score. Above 3 deserves a look.

    \b
    Example:
      graphlearn audit catalogue.csv --top 50
    """
    _run("audit", arguments)


@main.command()
@click.option("--target", metavar="COL", required=True, help="The column to predict.")
@click.option("--report", metavar="REPORT.html", help="Also write a page of scores and plots.")
@click.option(
    "--predictions", metavar="OUT", help="Also write each row's answer from a model that lacked it."
)
@click.option(
    "--no-groups",
    is_flag=True,
    help="Let one subject's rows, and copies of a row, land in different folds.",
)
@flags.plan
@flags.output
@flags.files
def evaluate(**arguments: Any) -> None:
    """Cross-validate a model beside baselines and gradient boosting.

    \b
    Example:
      graphlearn evaluate patients.xlsx --target outcome --groups clinic --report report.html
    """
    _run("evaluate", arguments)
