"""Conditions on metadata and size, as SQL that both databases run.

Each value of a shape's metadata is also a row of `facts`, which is indexed. Users' names and values
reach SQL only as parameters.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....model.errors import InputError, LimitError
from ....model.shape import METRES, Unit

MAX_CONDITIONS, MAX_CHOICES = 32, 1000
_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_LONGEST = 200  # letters; PostgreSQL cannot index long text
_EXAMPLE = '{"material": "steel", "rev": {"in": [2, 3]}, "mass": {"gte": 1, "lte": 5}}'


class Sql(NamedTuple):
    text: str
    values: list[Any]


@dataclass(frozen=True)
class _Condition:
    table: str
    column: str  # that holds the shape's key
    test: Sql


@dataclass(frozen=True)
class Filter:
    """All of its conditions must hold. With none it is false in an `if`, and passes everything."""

    conditions: list[_Condition] = field(default_factory=list)

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> "Filter":
        if len(metadata) > MAX_CONDITIONS:
            raise LimitError(f"A filter may name {MAX_CONDITIONS} fields. Send fewer.")
        return cls([_Condition("facts", "shape", _test(*item)) for item in metadata.items()])

    def sized(self, low: float | None, high: float | None, units: Unit | None) -> "Filter":
        """Bounds on `size`. Where either unit is unknown, the bare numbers are compared."""
        if low is None and high is None:
            return self
        # The margin is for rounding in the conversion.
        bounds = [(low or 0) * (1 - 1e-12), math.inf if high is None else high * (1 + 1e-12)]
        test = Sql("size BETWEEN ? AND ?", bounds)
        if units:
            metres = [bound * METRES[units] for bound in bounds]
            test = Sql(f"metres BETWEEN ? AND ? OR metres IS NULL AND {test.text}", metres + bounds)
        return Filter([*self.conditions, _Condition("shapes", "key", test)])

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def keys(self, collection: int) -> Sql:
        """A query for the keys of all the shapes that pass."""
        return self._joined(
            f"SELECT {{column}} AS key FROM {{table}} WHERE collection = {collection} "
            "AND ({test})",
            " INTERSECT ",
        )

    def passes(self, key: str) -> Sql:
        """A test of the shape whose key is in that column. It is the quicker for a few shapes."""
        return self._joined(
            f"EXISTS (SELECT 1 FROM {{table}} t WHERE t.{{column}} = {key} AND ({{test}}))", " AND "
        )

    def _joined(self, pattern: str, joint: str) -> Sql:
        texts = (pattern.format(**vars(c) | {"test": c.test.text}) for c in self.conditions)
        values = [value for condition in self.conditions for value in condition.test.values]
        return Sql(joint.join(texts) or "TRUE", values)


def facts(metadata: dict[str, Any]) -> Iterator[tuple[str, str, float | None]]:
    """Name, text and number of each value that a filter can meet. A list gives one an item."""
    for name, value in metadata.items():
        items = value if isinstance(value, list) else [value]
        found = {_text(item): _number(item) for item in items if _is_plain(item)}
        yield from ((name, text, number) for text, number in found.items())


def _test(name: str, condition: Any) -> Sql:
    if _is_plain(condition):
        condition = {"in": [condition]}
    if not isinstance(condition, dict) or not condition:
        raise InputError(f"The filter on {name!r} is not understood. Write it as in {_EXAMPLE}.")
    tests, values = ["name = ?"], list[Any]([name])
    for operator, operand in condition.items():
        if operator == "in" and isinstance(operand, list) and all(map(_is_plain, operand)):
            if len(operand) > MAX_CHOICES:
                raise LimitError(f"`in` takes up to {MAX_CHOICES:,} values. Send fewer.")
            tests.append(f"text IN ({', '.join('?' * len(operand))})" if operand else "FALSE")
            values += map(_text, operand)
        elif operator in _OPERATORS and isinstance(operand, str):
            tests.append(f"text {_OPERATORS[operator]} ? AND text >= '$' AND text < '%'")
            values.append(_text(operand))
        elif operator in _OPERATORS and _number(operand) is not None:
            tests.append(f"number {_OPERATORS[operator]} ?")
            values.append(_number(operand))
        else:
            raise InputError(
                f"The filter on {name!r} misuses {operator[:40]!r}. `in` takes a list, and `gt`, "
                f"`gte`, `lt` and `lte` a number or text, as in {_EXAMPLE}."
            )
    return Sql(" AND ".join(tests), values)


def _is_plain(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _text(value: Any) -> str:
    """Equal for equal values: 2 and 2.0, but not "2". Strings begin with $ and keep their order."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = f"${value}" if isinstance(value, str) else json.dumps(value)
    if len(text) > _LONGEST or "\0" in text:
        return text[:_LONGEST].partition("\0")[0] + hashlib.sha256(text.encode()).hexdigest()
    return text


def _number(value: Any) -> float | None:
    return float(max(-1e308, min(value, 1e308))) if type(value) in (int, float) else None
