"""Primitives that are Python functions of a set and an object, and their lookup tables."""

from collections.abc import Callable, Mapping
from inspect import signature
from itertools import pairwise
from types import MappingProxyType

import numpy as np

from cogfit.datasets.schemas.concept import MAX_OBJECTS
from cogfit.models.concepts.language import opcodes
from cogfit.models.concepts.language.primitives import BOOL, OBJECT, SET, Rule
from cogfit.models.concepts.stimuli import Feature, StimulusSequence, Value
from cogfit.utils.errors import InputError

type Item = Mapping[str, Value]
type PrimitiveFunction = Callable[[tuple[Item, ...], Item], bool | None]


def validate_function(function: PrimitiveFunction) -> None:
    """Raise `InputError` unless `function` has a name, and takes a set and an object."""
    message = (
        "Each of `primitives` must be a named function of a set and an object, as in "
        f"`def is_median(members, item): ...`, got {function!r}."
    )
    if not getattr(function, "__name__", "").isidentifier():
        raise InputError(message)
    try:
        signature(function).bind((), {})
    except (TypeError, ValueError) as error:
        raise InputError(message) from error


def make_function_rule(function: PrimitiveFunction, features: tuple[Feature, ...]) -> Rule:
    """Make the rule `NAME(set, object)`."""
    name = function.__name__
    table_key = ("function", function, features)
    return Rule(name, f"{name}(_0, _1)", BOOL, (SET, OBJECT), opcodes.LOOK_UP, table_key)


def tabulate_function(
    function: PrimitiveFunction, features: tuple[Feature, ...], sequence: StimulusSequence
) -> np.ndarray:
    """Call `function` on every subset and every object of each distinct set of `sequence`.

    Entry i is the index of the block of object i's set. A block has one word per subset, indexed by
    its bit mask. Bit j of the word means true for the object at position j, and bit
    `MAX_OBJECTS` + j means false.
    """
    distinct, object_indices = sequence.find_distinct_sets()
    blocks = [
        _tabulate_set(function, _decode_items(distinct.features[start:stop], features))
        for start, stop in pairwise(distinct.set_starts)
    ]
    block_starts = np.cumsum([len(object_indices), *map(len, blocks)])
    header = block_starts[distinct.set_of_object[object_indices]]
    return np.concatenate([header, *blocks]).astype(np.uint64)


def _decode_items(codes: np.ndarray, features: tuple[Feature, ...]) -> list[Item]:
    return [
        MappingProxyType(
            {
                feature.name: feature.values[code]
                for feature, code in zip(features, row, strict=True)
            }
        )
        for row in codes
    ]


def _tabulate_set(function: PrimitiveFunction, items: list[Item]) -> np.ndarray:
    words = []
    for mask in range(2 ** len(items)):
        members = tuple(item for position, item in enumerate(items) if mask >> position & 1)
        word = 0
        for position, item in enumerate(items):
            if (value := _call_function(function, members, item)) is not None:
                word |= 1 << (position if value else MAX_OBJECTS + position)
        words.append(word)
    return np.array(words)


def _call_function(
    function: PrimitiveFunction, members: tuple[Item, ...], item: Item
) -> bool | None:
    try:
        value = function(members, item)
    except Exception as error:
        raise InputError(
            f"{_format_call(function, members, item)} raised {error!r}. A primitive gets every "
            "subset, the empty one too, and objects outside it. Return None where it is undefined."
        ) from error
    if not isinstance(value, bool | np.bool_ | None):
        raise InputError(
            f"{_format_call(function, members, item)} must return True, False or None, got "
            f"{value!r}."
        )
    return value


def _format_call(function: PrimitiveFunction, members: tuple[Item, ...], item: Item) -> str:
    return f"The primitive {function.__name__}({tuple(map(dict, members))}, {dict(item)})"
