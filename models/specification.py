"""Theories and their parts as text, such as `thurstone(lapse=True)`, and back.

The text is parsed, never evaluated. It serves the command line and saved fits alike.
"""

import ast
import re
import typing
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields
from typing import Any, ClassVar, NoReturn

from cogfit.utils.errors import InputError, make_unknown_name_error, require_known
from cogfit.utils.syntax import parse_expression

_LITERALS = {"true": True, "false": False, "none": None}
# Every subclass of `Spec`, by its normalized name.
_registry: dict[str, type[Spec]] = {}


class FrozenDict(dict[str, Any]):
    """A hashable dict that cannot be modified."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[FrozenDict], tuple[dict[str, Any]]]:
        return FrozenDict, (dict(self),)

    def _reject_mutation(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("Theories are immutable. Make a changed one with dataclasses.replace.")

    __setitem__ = __delitem__ = __ior__ = _reject_mutation
    update = pop = popitem = clear = setdefault = _reject_mutation


def _freeze_value(value: object) -> object:
    """Convert mappings to `FrozenDict`, and lists and arrays to tuples, recursively."""
    if isinstance(value, Mapping):
        return FrozenDict({key: _freeze_value(item) for key, item in value.items()})
    if hasattr(value, "tolist"):
        return _freeze_value(value.tolist())
    return tuple(map(_freeze_value, value)) if isinstance(value, list | tuple) else value


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_]", "", name).casefold()


class Spec:
    """Base of frozen dataclasses whose fields are plain values or other specs.

    Subclasses are registered by name. Fields typed `Literal[...]`, `bool`, `int`, `float` or
    `Mapping` are validated.

    Attributes
    ----------
    name : str
        The name in text. A class variable: by default, the class name in kebab case.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    name: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()
        for key in {_normalize_name(cls.name), _normalize_name(cls.__name__)}:
            existing = _registry.get(key)
            if (
                existing
                and existing.__module__.startswith("cogfit.")
                and existing.__module__ != cls.__module__
            ):
                raise TypeError(f"The name {cls.name!r} is taken by {existing!r}. Pick another.")
            _registry[key] = cls

    def __post_init__(self) -> None:
        for option in fields(self):
            value = _freeze_value(getattr(self, option.name))
            object.__setattr__(self, option.name, value)
            _validate_option(option, value)

    def format_text(self, *, include_defaults: bool = False) -> str:
        """Format the spec as text that `parse_specification` accepts.

        Parameters
        ----------
        include_defaults : bool, default False
            Include the options that have their default values. The text then keeps its meaning
            if a default changes.

        Returns
        -------
        str

        Examples
        --------
        >>> from cogfit.models import Thurstone
        >>> Thurstone(lapse=True).format_text()
        'thurstone(lapse=True)'
        """
        arguments = [
            f"{option.name}={_format_value(getattr(self, option.name), include_defaults)}"
            for option in fields(self)
            if include_defaults or getattr(self, option.name) != _get_default(option)
        ]
        return (
            f"{self.name}({', '.join(arguments)})" if arguments or include_defaults else self.name
        )


def _validate_option(option: Field[Any], value: Any) -> None:
    if typing.get_origin(option.type) is typing.Literal:
        require_known(option.name, [value], typing.get_args(option.type))
    elif option.type in (bool, int, float):
        accepted_types: Any = int | float if option.type is float else option.type
        if not isinstance(value, accepted_types):
            raise InputError(f"{option.name} needs {option.type.__name__}, not {value!r}.")
    elif typing.get_origin(option.type) is Mapping and not isinstance(value, Mapping):
        raise InputError(f"{option.name} needs a mapping, as in {{name: value}}, not {value!r}.")


def _get_default(option: Field[Any]) -> object:
    return option.default if option.default_factory is MISSING else option.default_factory()


def _format_value(value: object, include_defaults: bool) -> str:
    if isinstance(value, Spec):
        # A nested spec must parse as a call: an identifier, followed by parentheses.
        name, _, arguments = value.format_text(include_defaults=include_defaults).partition("(")
        return f"{name.replace('-', '_')}({arguments or ')'}"
    if isinstance(value, tuple):
        return f"[{', '.join(_format_value(item, include_defaults) for item in value)}]"
    return repr(value)


def list_classes[T: Spec](base: type[T]) -> dict[str, type[T]]:
    """The concrete subclasses of `base`, by name."""
    return {
        cls.name: cls for cls in _registry.values() if issubclass(cls, base) and _is_concrete(cls)
    }


def _is_concrete(cls: type) -> bool:
    return not getattr(cls, "__abstractmethods__", ()) and hasattr(cls, "__dataclass_fields__")


def find_class[T: Spec](name: str, base: type[T]) -> type[T]:
    """The concrete subclass of `base` with `name`, ignoring case, hyphens and underscores."""
    cls = _registry.get(_normalize_name(name))
    if cls and issubclass(cls, base) and _is_concrete(cls):
        return cls
    kind = "model" if base.__name__ == "Theory" else "name"
    raise make_unknown_name_error(kind, name, list_classes(base))


def parse_specification[T: Spec](text: str, base: type[T]) -> T:
    """Build an instance of a subclass of `base` from `NAME` or `NAME(option=value, ...)`."""
    name, parenthesis, arguments = text.strip().partition("(")
    cls = find_class(name.strip(), base)
    if not parenthesis:
        return cls()
    return _construct_spec(cls, _parse_call(arguments, text))


def list_named_options(text: str) -> set[str]:
    """The options that `text` sets. It has the syntax of `parse_specification`."""
    arguments = text.partition("(")[2] or ")"
    return {str(keyword.arg) for keyword in _parse_call(arguments, text).keywords}


def _parse_call(arguments: str, original_text: str) -> ast.Call:
    """Parse what follows `NAME(`. The name may contain hyphens, so a placeholder replaces it."""
    call = _parse_expression(f"_({arguments}", original_text)
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise InputError(f"{original_text!r:.200} continues after its closing parenthesis.")
    return call


def parse_value(text: str) -> Any:
    """Parse a literal, or a part such as `power(top=3)`. Other text is returned unchanged."""
    try:
        return _convert_node(_parse_expression(text, text))
    except InputError:
        if "(" in text:
            raise
        return text


def _parse_expression(source: str, original_text: str) -> ast.expr:
    try:
        return parse_expression(source)
    except SyntaxError as error:
        raise InputError(
            f"Cannot read {original_text!r:.200}. Write NAME(option=value, ...)."
        ) from error


def _construct_spec[T: Spec](cls: type[T], call: ast.Call) -> T:
    if call.args:
        raise InputError(f"Options of {cls.name} go by name: {cls.name}(option=value, ...).")
    options = {str(keyword.arg): _convert_node(keyword.value) for keyword in call.keywords}
    require_known(f"option of {cls.name}", options, [option.name for option in fields(cls)])
    if len(options) < len(call.keywords):
        raise InputError(f"An option of {cls.name} is given twice. Keep one value.")
    try:
        return cls(**options)
    except (TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            f"An option of {cls.name} is missing, or has the wrong type ({error}). "
            "`cogfit models NAME` lists the options."
        ) from error


def _convert_node(node: ast.expr | None) -> object:
    """The value of a syntax node. An identifier is a string, and a call is a spec."""
    match node:
        case ast.Name(id=identifier):
            return _LITERALS.get(identifier.casefold(), identifier)
        case ast.Call(func=ast.Name(id=name)):
            return _construct_spec(find_class(name, Spec), node)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(map(_convert_node, items))
        case ast.Dict(keys=keys, values=values):
            pairs = zip(map(_convert_node, keys), map(_convert_node, values), strict=True)
            return {_freeze_value(key): value for key, value in pairs}
        case ast.Constant(value=str() | int() | float() | None):
            return ast.literal_eval(node)
        case ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant(value=int() | float() as number)):
            return -number if isinstance(node.op, ast.USub) else +number
    raise InputError(f"Cannot read {ast.unparse(node) if node else '**'}. Put quotes around text.")
