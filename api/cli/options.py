"""Options that several commands share. Each group of options reaches a command as one mapping."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import click

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]
type Parser = Callable[[click.Context, click.Parameter, Iterable[str]], object]
type NamedValues = Mapping[str, Any]


class TheoryOptions(TypedDict):
    """The values of the group `theories`. `texts` holds each --model, and `options` each --set."""

    texts: tuple[str, ...]
    pooled: bool
    correlate: bool
    formulas: NotRequired[tuple[str, ...]]
    options: NotRequired[NamedValues]
    fix: NotRequired[NamedValues]
    priors: NotRequired[Mapping[str, str]]
    vary: NotRequired[Mapping[str, str]]


class SamplingOptions(TypedDict, total=False):
    """The values of the group `sampling`. An omitted option keeps the callee's default."""

    draws: int
    tune: int
    chains: int
    target_accept: float
    retries: int


def _parse_pairs(
    context: click.Context, option: click.Parameter, texts: Iterable[str]
) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise click.BadParameter(f"write it as {option.metavar}")
    values: dict[str, str] = {}
    for text in texts:
        name, value = (part.strip() for part in text.split("=", 1))
        if values.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given as both {values[name]!r} and {value!r}")
    return values


def _parse_columns(
    context: click.Context, option: click.Parameter, texts: Iterable[str]
) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for text in texts:
        for name, header in _parse_pairs(context, option, [text]).items():
            columns.setdefault(name, []).append(header)
    return columns


def _parse_values(
    context: click.Context, option: click.Parameter, texts: Iterable[str]
) -> NamedValues:
    pairs = _parse_pairs(context, option, texts)
    if not pairs:
        return {}
    from cogfit.models.specification import parse_value

    return {name: parse_value(text) for name, text in pairs.items()}


def _parse_codes(
    context: click.Context, option: click.Parameter, texts: Iterable[str]
) -> dict[str, dict[str, str]]:
    codes: dict[str, dict[str, str]] = {}
    for key, new_value in _parse_pairs(context, option, texts).items():
        column, colon, old_value = key.partition(":")
        if not colon:
            raise click.BadParameter(f"write it as {option.metavar}")
        codes.setdefault(column, {})[old_value] = new_value
    return codes


def _parse_list(context: click.Context, option: click.Parameter, texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts if text for part in text.split(",")]


def _make_pair_option(
    flag: str, name: str, metavar: str, help_text: str, parse: Parser = _parse_pairs
) -> Decorator:
    return click.option(flag, name, multiple=True, metavar=metavar, help=help_text, callback=parse)


def _make_value_option(flag: str, name: str, help_text: str) -> Decorator:
    return _make_pair_option(flag, name, "NAME=VALUE", help_text, _parse_values)


def _make_list_option(flag: str, help_text: str) -> Decorator:
    return click.option(
        flag, multiple=True, metavar="A,B,...", help=help_text, callback=_parse_list
    )


def _group_options(name: str, *options: Decorator) -> Decorator:
    """Add `options` to a command, which receives the non-empty ones as the mapping `name`."""

    def wrap_command(command: Command) -> Command:
        @wraps(command)
        def call_command(**arguments: object) -> None:
            values = {key: arguments.pop(key) for key in keys}
            arguments[name] = {key: value for key, value in values.items() if value or value == 0}
            command(**arguments)

        # Click derives the options' parameter names when it attaches them to a command.
        probe = click.Command(None)
        for option in reversed(options):
            option(probe)
            option(call_command)
        keys = [str(parameter.name) for parameter in probe.params]
        return call_command

    return wrap_command


reading = _group_options(
    "reading",
    _make_pair_option(
        "--column",
        "columns",
        "NAME=YOURS",
        "Which of your columns is cogfit's NAME. Repeat a NAME to merge columns.",
        _parse_columns,
    ),
    _make_pair_option(
        "--code", "codes", "NAME:OLD=NEW", "Translate a value of a column.", _parse_codes
    ),
    _make_pair_option(
        "--constant", "constants", "NAME=VALUE", "A column that is the same on every row."
    ),
    click.option("--where", multiple=True, metavar="TEST", help="Keep rows, as in 'block>1'."),
    click.option(
        "--score",
        multiple=True,
        metavar="TEST",
        help="Score only these rows, but show all.",
    ),
    _make_list_option("--keep", "Further columns to group or vary by."),
    _make_list_option("--labels", "The possible responses."),
    _make_list_option("--options-from", "Columns that each name one offered option."),
    _make_list_option("--attributes", "Numbers that each option has, as columns NAME_LABEL."),
    click.option(
        "--layout",
        type=click.Choice(["wide", "long", "counts"]),
        help="A row is a trial, one option of a trial, or a row of a confusion matrix.",
    ),
    click.option(
        "--response-is",
        type=click.Choice(["label", "position"]),
        help="A response is an option's name, or its position in the menu.",
    ),
    click.option(
        "--subject-from", type=click.Choice(["file", "column", "both"]), help="Names of subjects."
    ),
    click.option("--kind", type=click.Choice(["choice", "comparison", "concept"])),
    click.option("--worksheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--header/--no-header", default=None, help="Whether files have a header row."),
    click.option("--encoding", metavar="NAME", help="The encoding of text files, as in cp1251."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--items", multiple=True, metavar="FILE", help="Features or magnitudes of compared items."
    ),
    click.option("--rt-unit", type=click.Choice(["s", "ms"]), help="The unit of response times."),
    click.option("--rt-window", type=(float, float), help="Times to keep, in seconds."),
    click.option("--deadline", type=float, help="The response deadline, in seconds."),
)
theories = _group_options(
    "theories",
    click.option(
        "--model",
        "texts",
        multiple=True,
        required=True,
        metavar="THEORY",
        help="A name from `cogfit models`, or 'NAME(option=value, ...)'.",
    ),
    _make_value_option("--set", "options", "An option, for every theory that has it."),
    _make_value_option("--fix", "fix", "Fix a parameter."),
    _make_pair_option("--prior", "priors", "NAME=PRIOR", "A prior, as in 'lapse=Beta(1, 20)'."),
    _make_pair_option(
        "--vary", "vary", "NAME=BY", "subject, condition, subject,condition or none."
    ),
    click.option(
        "--formula",
        "formulas",
        multiple=True,
        metavar="FORMULA",
        help="A regression, as in 'sensitivity ~ age + (1 | subject)'.",
    ),
    click.option(
        "--correlate", is_flag=True, help="Correlate subjects' effects across parameters."
    ),
    click.option("--pooled", is_flag=True, help="One value for all subjects."),
)
sampling = _group_options(
    "sampling",
    click.option("--draws", type=int, help="Draws of each chain."),
    click.option("--tune", type=int, help="Tuning steps of each chain."),
    click.option("--chains", type=int),
    click.option("--target-accept", type=float),
    click.option("--retries", type=int, help="Further runs if one does not converge."),
)
data = click.argument("data", nargs=-1, required=True)
seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
output_directory = click.option(
    "--out",
    "output_directory",
    required=True,
    type=Path,
    metavar="DIR",
    help="The directory for results.",
)
plot_by = click.option(
    "--plot-by",
    multiple=True,
    metavar="A,B,...",
    help="Add predictive plots with column A on the x axis, and the others as panels.",
    callback=lambda context, option, texts: [_parse_list(context, option, [t]) for t in texts],
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run refits on a Dask cluster.")
design = _make_value_option("--design", "design", "An option of a built-in design.")
true_values = _make_value_option(
    "--value", "values", "A true parameter value. Others come from the priors."
)
