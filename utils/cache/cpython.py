"""Every use of CPython's internals: bytecode, code objects and the layout of classes.

A cache key must cover the globals that a function reads, and no public API lists them.
`tests/models/test_library_internals.py` fails when one of these internals changes.
"""

import dis
from dataclasses import dataclass
from functools import cache, lru_cache
from types import CodeType
from typing import Any

LRU_CACHE_TYPE: type = type(cache(len))
# Py_TPFLAGS_IMMUTABLETYPE
_IMMUTABLE_TYPE_FLAG = 1 << 8
# Class attributes that define no behavior, or that Python fills lazily.
_CLASS_METADATA = frozenset(
    {
        *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__"),
        *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
        *("__dataclass_fields__", "__dataclass_params__", "__abstractmethods__", "_abc_impl"),
        *("__orig_bases__", "__parameters__", "__type_params__", "__classdictcell__"),
    }
)

_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
_LOAD_ATTRIBUTE = dis.opmap["LOAD_ATTR"]
_LOAD_NAME = (dis.opmap["LOAD_NAME"], dis.opmap["LOAD_FROM_DICT_OR_GLOBALS"])
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]
_CACHE = dis.opmap["CACHE"]


@dataclass(frozen=True)
class References:
    """The names that a code object and its nested code objects refer to.

    paths: each global with the attributes read from it, such as `("np", "linalg", "norm")`.
    imports: the module of each import statement, with leading dots if it is relative.
    names: every global and attribute name.
    """

    paths: tuple[tuple[str, ...], ...]
    imports: tuple[str, ...]
    names: frozenset[str]


def is_extension_type(cls: type) -> bool:
    """Whether `cls` is implemented in C, and so has no bytecode."""
    return bool(cls.__flags__ & _IMMUTABLE_TYPE_FLAG)


def list_class_members(cls: type) -> list[tuple[str, Any]]:
    """The attributes that define the behavior of `cls`, sorted by name."""
    members = dict(vars(cls))
    return [(name, members[name]) for name in sorted(members.keys() - _CLASS_METADATA)]


def describe_code(code: CodeType) -> tuple[Any, ...]:
    """The fields of a code object, except for its file name and line numbers."""
    arity = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return "code", code.co_code, code.co_consts, code.co_exceptiontable, code.co_flags, arity, names


@lru_cache(maxsize=4096)
def find_references(code: CodeType) -> References:
    paths = _find_global_paths(code)
    imports = _find_imports(code)
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name != "__annotate__":
            nested = find_references(constant)
            paths.extend(nested.paths)
            imports.extend(nested.imports)
            names.update(nested.names)
    return References(tuple(dict.fromkeys(paths)), tuple(imports), frozenset(names))


def _find_global_paths(code: CodeType) -> list[tuple[str, ...]]:
    # `dis.get_instructions` is too slow to run at every warm start.
    paths: list[tuple[str, ...]] = []
    is_path_open = False
    high_bits = 0
    for opcode, low_bits in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if opcode == _CACHE:
            continue
        argument = high_bits | low_bits
        if opcode == dis.EXTENDED_ARG:
            high_bits = argument << 8
            continue
        high_bits = 0
        if opcode == _LOAD_GLOBAL or opcode in _LOAD_NAME:
            index = argument >> 1 if opcode == _LOAD_GLOBAL else argument
            paths.append((code.co_names[index],))
            is_path_open = True
        elif opcode == _LOAD_ATTRIBUTE and is_path_open:
            paths[-1] += (code.co_names[argument >> 1],)
        else:
            is_path_open = False
    return paths


def _find_imports(code: CodeType) -> list[str]:
    if _IMPORT_NAME not in code.co_code[::2]:
        return []
    instructions = [item for item in dis.get_instructions(code) if item.opcode != dis.EXTENDED_ARG]
    # The level and the `from` list are loaded just before the import.
    return [
        "." * instructions[index - 2].argval + instruction.argval
        for index, instruction in enumerate(instructions)
        if instruction.opcode == _IMPORT_NAME
    ]
