"""The text of `cogfit models`, taken from the docstrings of the theories and their parts."""

import inspect
import re
from dataclasses import dataclass, fields
from textwrap import indent

from cogfit.models.specification import Spec, list_classes, parse_specification
from cogfit.models.theory import Theory

PARTS_HEADING = "Their parts"
# A numpydoc section starts with its title, underlined with hyphens.
SECTION_HEADER = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)


@dataclass(frozen=True)
class Docstring:
    """The parts of a numpydoc docstring that the command line shows. Each may be empty."""

    summary: str
    description: str
    parameters: str

    @classmethod
    def from_class(cls, documented_class: type) -> Docstring:
        introduction, *rest = SECTION_HEADER.split(inspect.cleandoc(documented_class.__doc__ or ""))
        sections = dict(zip(rest[::2], rest[1::2], strict=True))
        summary, _, description = introduction.partition("\n")
        return cls(summary, description.strip(), sections.get("Parameters", "").strip())

    def format_body(self) -> str:
        """The description, followed by the indented parameters."""
        return _join_paragraphs([self.description, indent(self.parameters, "  ")])


def format_overview() -> str:
    """List every theory and part with its summary, grouped by the kind of table."""
    groups: dict[str, list[str]] = {}
    for name, cls in list_classes(Spec).items():
        if name.startswith("_"):
            continue
        heading = f"Theories of {cls.kind} trials" if issubclass(cls, Theory) else PARTS_HEADING
        groups.setdefault(heading, []).append(f"  {name:20} {Docstring.from_class(cls).summary}")
    headings = sorted(groups, key=lambda heading: heading == PARTS_HEADING)
    sections = ["\n".join([heading, *groups[heading]]) for heading in headings]
    footer = "`cogfit models NAME` shows options, parameters and priors."
    return _join_paragraphs([*sections, footer])


def format_details(text: str) -> str:
    """Describe the theory or part that `text` specifies, and the options that it inherits."""
    spec = parse_specification(text, Spec)
    docstring = Docstring.from_class(type(spec))
    options = ", ".join(f"{option.name}={getattr(spec, option.name)!r}" for option in fields(spec))
    paragraphs = [
        str(spec) if isinstance(spec, Theory) else docstring.summary,
        f"Options: {options or 'none'}",
        docstring.format_body(),
    ]
    for base in type(spec).__mro__[1:]:
        inherited = Docstring.from_class(base)
        if hasattr(base, "__dataclass_fields__") and (body := inherited.format_body()):
            paragraphs += [f"From {base.__name__.lstrip('_')}: {inherited.summary}", body]
    return _join_paragraphs(paragraphs)


def _join_paragraphs(paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))
