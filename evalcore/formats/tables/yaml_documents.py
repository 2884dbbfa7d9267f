"""YAML 1.2, as JavaScript tools read it, where `Yes`, `0042` and `2026-01-31` are text."""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.resolver import VersionedResolver

from evalcore.core.errors import InputError
from evalcore.core.text import storable
from evalcore.formats.tables import limits
from evalcore.formats.tables.table import Table

MAX_VALUES = 2_000_000
SCALARS = {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]*[1-9]",
    "merge": r"<<",
}
_TAGS = [
    (f"tag:yaml.org,2002:{tag}", re.compile(rf"({pattern})\Z")) for tag, pattern in SCALARS.items()
]


class LocatedMapping(dict[str, Any]):
    """A mapping that knows the line on which it starts."""

    line = 1


class _Resolver(VersionedResolver):
    """Reads a plain scalar as text unless `SCALARS` has a pattern for it."""

    @property
    def versioned_resolver(self) -> Any:
        return {None: _TAGS}


class _Constructor(SafeConstructor):
    """Builds each mapping as a `LocatedMapping`."""

    def construct_located(self, node: MappingNode) -> LocatedMapping:
        mapping = LocatedMapping(
            {str(k): v for k, v in self.construct_mapping(node, deep=True).items()}
        )
        mapping.line = node.start_mark.line + 1
        return mapping


_Constructor.add_constructor("tag:yaml.org,2002:map", _Constructor.construct_located)


def read_yaml(table: Table) -> Any:
    """Parse a YAML file into JSON's types, with each mapping as a `LocatedMapping`."""
    text = table.text(limits.YAML_BYTES + 1)
    if len(text) > limits.YAML_BYTES:
        megabytes = limits.YAML_BYTES // limits.MEGABYTE
        raise InputError(f"{table.name} is past the limit of {megabytes} MB for YAML. Split it up.")
    parser = YAML(typ="safe", pure=True)
    parser.Resolver, parser.Constructor = _Resolver, _Constructor
    parser.composer.warn_double_anchors = False
    try:
        document = parser.load(storable(text))
        _check_size(document, table.name)
    except RecursionError:
        raise InputError(f"{table.name}: {limits.TOO_DEEP}.") from None
    except (YAMLError, ValueError, LookupError, AttributeError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = (
            getattr(error, "problem", None) or "it holds a character or tag that isn't allowed"
        )
        raise InputError(f"{table.name}{place}: it is not valid YAML ({problem}).") from None
    return document


def _check_size(document: Any, name: str) -> None:
    """Refuse a document that is too large or deep, or holds a value that JSON can't.

    A few aliases can stand for billions of values.
    """
    stack = [(document, 0)]
    for _ in range(MAX_VALUES):
        if not stack:
            return
        value, depth = stack.pop()
        if depth > limits.NESTING:
            raise RecursionError
        if isinstance(value, dict | list):
            stack += [
                (v, depth + 1) for v in (value.values() if isinstance(value, dict) else value)
            ]
        elif not isinstance(value, str | int | float | None):
            raise ValueError(value)
    raise InputError(f"{name} expands to more than the limit of {MAX_VALUES:,} values.")
