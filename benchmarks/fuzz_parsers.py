"""Fuzz one of cogfit's parsers: any exception other than `InputError` is a finding.

    python benchmarks/fuzz_parsers.py TARGET [--seconds 600] [--seed 0]

To add a parser, write a function that returns its `Target`, and list it in `TARGETS`.
"""

import argparse
import random
import re
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

import cogfit
from cogfit import InputError

AWKWARD_TOKENS = [
    *"()[]{}'\",;:=<>!|&*+-~./\\#%@ \t\n\r\0",
    *("None", "True", "nan", "inf", "NA", "none", "...", "**", "lambda ", "not ", "b''", "1j"),
    *("0", "1", "-1", "0.5", "1e999", "1e-999", "9" * 400, "9" * 5000, "0x" + "f" * 5000),
    *("é", "ß", "İ", "²", "٣", "−", "勒", "\ufeff", "\u2028", "\udcff"),
]
MAX_CORPUS_SIZE = 2000
MAX_MUTATIONS = 4
# A slower input is a finding too.
MAX_CPU_SECONDS = 5


class Target(NamedTuple):
    parse: Callable[[str], object]
    examples: Sequence[str]
    tokens: Sequence[str] = ()


def make_filter_target():
    from cogfit.datasets.io.filters import Filter
    from cogfit.datasets.io.raw_table import RawTable

    frame = pd.DataFrame({"subject": ["1", "007"], "n": [0.1, None], "t": ["0,10", "a"]})
    raw_table = RawTable(pd.concat({"trials": frame}))

    def parse_text(text):
        row_filter = Filter.parse(text)
        raw_table.require_columns(row_filter.column)
        raw_table.notes.clear()
        return row_filter.match_rows(raw_table, row_filter.column)

    return Target(parse_text, ["subject=1|007", "n>=0.1", "t != 'a'", "n==1", "t=0.1", "n<-1e3"])


def make_theory_target():
    from cogfit.models import specification
    from cogfit.models.theory import parse_theory

    def parse_text(text):
        with suppress(InputError):
            specification.parse_value(text)
        theory = parse_theory(text)
        specification.list_named_options(text)
        return theory.format_text()

    for name in cogfit.models.__all__:
        getattr(cogfit.models, name)
    classes = specification.list_classes(specification.Spec)
    examples = [
        "luce(fix={lapse: 0.1}, priors={'sensitivity': 'Gamma(2, 2)'}, vary={bias: [subject]})"
    ]
    for cls in classes.values():
        with suppress(TypeError, InputError):
            examples.append(cls().format_text(include_defaults=True))
        examples += [f"{cls.name}({option.name}=1)" for option in fields(cls)]
    return Target(parse_text, examples, [f"{name.replace('-', '_')}()" for name in classes])


def make_prior_target():
    from cogfit.models.parameters.priors import FAMILIES, Prior

    examples = [
        f"{name}({', '.join(f'{prefix}{i + 1}' for i, prefix in enumerate(prefixes))})"
        for name, family in FAMILIES.items()
        for prefixes in (
            [""] * len(family.argument_names),
            [f"{argument}=" for argument in family.argument_names],
        )
    ]
    return Target(lambda text: Prior.parse(text).format_exactly(), examples)


def make_regression_target():
    from cogfit.models.parameters.formulas.syntax import parse_formula

    examples = [
        "gain ~ a * scale(log(b + 1)) - a + (1 + C(c) | s/t) + (0 + b || `an item`)",
        "gain ~ 0 + (a + b):c / spline(d, df=3) - 1",
    ]
    return Target(lambda text: parse_formula(text).columns, examples)


def make_concept_target():
    from cogfit.models.concepts.language import formulas, primitives
    from cogfit.models.concepts.stimuli import Feature

    features = (
        Feature("color", ("blue", "red"), ordered=False),
        Feature("size", (1, 2, 3), ordered=True),
    )
    rules = list(primitives.generate_basic_rules(features))

    def parse_text(text):
        if re.match(r"[^=]*=(?!=)", text):
            with suppress(InputError):
                return formulas.format_rule(formulas.parse_definition(text, rules))
        return formulas.format_expression(formulas.parse_formula(text, rules))

    examples = [
        "blue(x) and not red(x) or True",
        "exists(lambda y: size(x) > size(y) and x != y, S)",
        "forall(lambda y: size(y) <= size(only(filter(lambda z: red(z), S))), S)",
        "nor(a: bool, b: bool) = not (a or b)",
        *primitives.DERIVED_DEFINITIONS,
    ]
    return Target(parse_text, examples, [" and blue(x)", "not ", "_0", " if ", " else "])


def make_header_target():
    directory = TemporaryDirectory()
    option_sets = [
        {},
        {"layout": "long"},
        {"layout": "counts"},
        {"columns": {"subject": 1, "response": 3}},
        {"options_from": ["p", "q"], "response_is": "position"},
    ]

    def read_text(text):
        """The first character selects the options."""
        path = Path(directory.name, "trials.csv")
        path.write_bytes(text[1:].encode(errors="surrogateescape"))
        table = cogfit.read(path, **option_sets[ord(text[:1] or "\0") % len(option_sets)])
        return str(table), cogfit.datasets.summarize_subjects(table)

    examples = [
        "\0Title\n\nsubject,condition,target,response,rt\n1,a,x,x,0.5\n2,b,y,x,1\n1,a,y,,\n",
        '\0evidence_A;evidence_B;options;response;count\n1,5;2;A|B;A;2\n"3";4;;B;1\n',
        "\0left\tright\tquestion\tresponse\trt\n1\t2\tmore\tright\t0.5\n3\t2\tless\tleft\t1\n",
        "\0concept set object feature_a label response\nc 1 1 2 yes no\nc 2 1 3 no no\n",
        "\0phase,label,feature_x,response\ntraining,A,1,\ntraining,B,2,\ntest,,1,A\n",
        '\0[{"stimulus": "s", "response": "f"}, {"stimulus": "t", "response": ["j"]}]',
        "\1subject,trial,option,chosen,evidence\n1,1,a,1,2\n1,1,b,0,3\n1,2,a,0,1\n1,2,b,1,1\n",
        "\2stimulus,ba,da\nba,4,1\nda,2,5\n",
        "\x031 x y\n1 y x\n2 x x\n",
        "\4p,q,response\na,b,1\nb,c,2\n",
    ]
    return Target(read_text, examples, ["response", "subject", "Total", "\n\n"])


TARGETS = {
    "filters": make_filter_target,
    "theories": make_theory_target,
    "priors": make_prior_target,
    "regressions": make_regression_target,
    "concepts": make_concept_target,
    "headers": make_header_target,
}


def split_tokens(text):
    return re.findall(r"\w+|\W", text)


def mutate_text(text, corpus, vocabulary, rng):
    """Replace a few spans of tokens by nothing, a token, another input's span or repetitions."""
    tokens = split_tokens(text)
    for _ in range(rng.randint(1, MAX_MUTATIONS)):
        start = rng.randint(0, len(tokens))
        stop = start + rng.choice([0, 1, 1, 1, 2, 5])
        donor = split_tokens(rng.choice(corpus))
        offset = rng.randint(0, len(donor))
        replacements = [
            [],
            [rng.choice(AWKWARD_TOKENS)],
            [rng.choice(vocabulary)],
            donor[offset : offset + rng.randint(1, 8)],
            tokens[start:stop][:5] * rng.choice([2, 2, 3, 150, 1200]),
        ]
        tokens[start:stop] = rng.choice(replacements)
    return "".join(tokens)[:20_000]


def fuzz_target(target, seconds, seed):
    """Return the numbers of tried and accepted inputs, and the shortest input of each finding."""
    rng = random.Random(seed)
    corpus = list(target.examples)
    vocabulary = [*target.tokens, *sorted({t for text in corpus for t in split_tokens(text)})]
    findings = {}
    tried_count = 0
    accepted_count = 0
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        parent = rng.choice(rng.choice([target.examples, corpus]))
        text = mutate_text(parent, corpus, vocabulary, rng)
        tried_count += 1
        start_time = time.process_time()
        finding = None
        try:
            target.parse(text)
        except InputError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = [frame for frame in frames if "/lib/python" not in frame.filename][-1]
            finding = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        else:
            accepted_count += 1
            if len(corpus) < MAX_CORPUS_SIZE and len(text) < 500:
                corpus.append(text)
        if time.process_time() - start_time > MAX_CPU_SECONDS:
            finding = "timeout"
        if finding:
            findings[finding] = min(findings.get(finding, text), text, key=len)
    return tried_count, accepted_count, findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)
    target = TARGETS[arguments.target]()
    start_time = time.process_time()
    tried_count, accepted_count, findings = fuzz_target(target, arguments.seconds, arguments.seed)
    print(
        f"{arguments.target}: {tried_count:,} inputs, {accepted_count:,} accepted, "
        f"{time.process_time() - start_time:.0f} CPU s, {len(findings)} findings"
    )
    for finding, text in findings.items():
        print(f"  {finding}: {text!a:.300}")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
