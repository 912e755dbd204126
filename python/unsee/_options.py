"""Keyword arguments as the JSON that Rust reads."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

Column: TypeAlias = str | int
"""A column's name or label, or else its position."""
Columns: TypeAlias = Column | Sequence[Column] | None
"""Names, globs such as "j1_*", or positions."""
Flow: TypeAlias = Sequence[Any] | Mapping[str, Any] | str | os.PathLike[str] | None
"""A list of layers or a whole description, as in docs/flows.md, or the path of its YAML file."""

_LISTS = ("features", "known", "keep", "categorical", "continuous")
_SINGLES = ("id", "weight", "truth")


def to_json(value: object) -> str:
    def plain(own: Any) -> object:
        if isinstance(own, np.ndarray | np.generic):
            return own.tolist()
        return os.fspath(own) if isinstance(own, os.PathLike) else list(own)

    return json.dumps(value, default=plain, allow_nan=False)


def _listed(columns: Any) -> list[Column]:
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return [] if columns is None else [columns]
    return list(columns)


def has_positions(parameters: Mapping[str, Any]) -> bool:
    roles = (*_LISTS, *_SINGLES, "target", "score", "periodic", "leave_out")
    columns = [own for role in roles for own in _listed(parameters.get(role))]
    return any(isinstance(own, Integral) or position(own) is not None for own in columns)


def position(name: object) -> int | None:
    """That of an array's column which is called x0, x1, ..."""
    return int(name[1:]) if isinstance(name, str) and re.fullmatch(r"x[0-9]+", name) else None


def name_of(column: Any, names: Sequence[str]) -> str:
    if isinstance(column, str) or str(column) in names:
        return str(column)
    if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
        return names[int(column)]
    raise ValueError(f"{column!r} is not a column; give a name, or a position in a table that is in memory")


def options(parameters: Mapping[str, Any], names: Sequence[str]) -> str:
    """`names` are those of the table's columns. A parameter that is None has its default."""
    rest = {key: value for key, value in parameters.items() if value is not None}
    roles: dict[str, Any] = {role: [name_of(own, names) for own in _listed(rest.pop(role, None))] for role in _LISTS}
    roles |= {role: name_of(rest.pop(role), names) for role in _SINGLES if role in rest}
    roles["periodic"] = [(name_of(own, names), period) for own, period in dict(rest.pop("periodic", {})).items()]
    roles["sentinels"] = rest.pop("sentinels", None)
    rest["target"] = [name_of(own, names) for own in _listed(rest.get("target"))]
    rest["anchors"] = list(dict(rest.get("anchors", {})).items())
    if "score" in rest:
        rest["score"] = name_of(rest["score"], names)
    if "leave_out" in rest:
        [(factor, (low, high))] = dict(rest["leave_out"]).items()
        rest["leave_out"] = f"{name_of(factor, names)}={low}:{high}"
    match rest.pop("flow", None):
        case str() | os.PathLike() as path:
            rest["flow_file"] = path
        case Mapping() as description:
            rest["flow"] = to_json(description)
        case None:
            pass
        case layers:
            rest["flow"] = to_json({"layers": layers})
    return to_json({"roles": roles, **rest})
