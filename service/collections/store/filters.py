"""Conditions on metadata and size, as SQL that both databases run.

Each value of a shape's metadata is also a row of `facts`, which is indexed. Users' names and values
reach SQL only as parameters.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ....model.errors import InputError, LimitError
from ....model.shape import METRES, Unit
from .database import among
from .records import Collection

MAX_CONDITIONS, MAX_CHOICES = 32, 1000
_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_LONGEST = 200  # letters; PostgreSQL cannot index long text
_EXAMPLE = '{"material": "steel", "rev": {"in": [2, 3]}, "mass": {"gte": 1, "lte": 5}}'


class Sql(NamedTuple):
    text: str
    values: list[Any]


@dataclass(frozen=True)
class _Condition:
    table: str  # `facts` or `shapes`, as `t`
    test: Sql

    @property
    def column(self) -> str:
        """That holds the shape's key."""
        return "shape" if self.table == "facts" else "key"

    def inherited(self, negated: bool = False) -> _Condition:
        """As a test of `shapes`, in which a component has its assembly's metadata."""
        if self.table == "shapes":
            return self
        query = f"SELECT 1 FROM facts WHERE shape = coalesce(t.owner, t.key) AND {self.test.text}"
        return _Condition("shapes", Sql(f"{'NOT ' * negated}EXISTS ({query})", self.test.values))


@dataclass(frozen=True)
class Filter:
    """All of its conditions must hold. With none it is false in an `if`, and passes everything."""

    conditions: list[_Condition] = field(default_factory=list)
    with_components: bool = False

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> Filter:
        if len(metadata) > MAX_CONDITIONS:
            raise LimitError(f"A filter may name {MAX_CONDITIONS} fields. Send fewer.")
        return cls([each for item in metadata.items() for each in _conditions(*item)])

    def sized(self, low: float | None, high: float | None, units: Unit | None) -> Filter:
        """Bounds on `size`. Where either unit is unknown, the bare numbers are compared."""
        if low is None and high is None:
            return self
        # The margin is for rounding in the conversion.
        bounds = [(low or 0) * (1 - 1e-12), math.inf if high is None else high * (1 + 1e-12)]
        test = Sql("size BETWEEN ? AND ?", bounds)
        if units:
            metres = [bound * METRES[units] for bound in bounds]
            test = Sql(f"metres BETWEEN ? AND ? OR metres IS NULL AND {test.text}", metres + bounds)
        return self.also(test)

    def also(self, test: Sql) -> Filter:
        """With a test of the row of `shapes`."""
        return replace(self, conditions=[*self.conditions, _Condition("shapes", test)])

    def over(self, collection: Collection, components: bool) -> Filter:
        """For a search among all of a collection's rows, which takes components or leaves them."""
        if not collection.components:
            return self
        if components:
            return Filter([each.inherited() for each in self.conditions], with_components=True)
        if any(each.table == "facts" for each in self.conditions):  # which components have none of
            return self
        return self.also(Sql("collection > 0", []))

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def keys(self, collection: Collection) -> Sql:
        """A query for the keys of all the shapes that pass."""
        sections = among(collection.sections(self.with_components))
        return self._joined(
            f"SELECT {{column}} AS key FROM {{table}} t WHERE collection IN {sections} "
            "AND ({test})",
            " INTERSECT ",
        )

    def passes(self, key: str) -> Sql:
        """A test of the shape whose key is in that column. It is the quicker for a few shapes."""
        return self._joined(
            f"EXISTS (SELECT 1 FROM {{table}} t WHERE t.{{column}} = {key} AND ({{test}}))", " AND "
        )

    def _joined(self, pattern: str, joint: str) -> Sql:
        texts = (
            pattern.format(table=each.table, column=each.column, test=each.test.text)
            for each in self.conditions
        )
        values = [value for condition in self.conditions for value in condition.test.values]
        return Sql(joint.join(texts) or "TRUE", values)


EVERYTHING = Filter()


def facts(metadata: dict[str, Any]) -> Iterator[tuple[str, str, float | None]]:
    """Name, text and number of each value that a filter can meet. A list gives one an item."""
    for name, value in metadata.items():
        items = value if isinstance(value, list) else [value]
        found = {_text(item): _number(item) for item in items if _is_plain(item)}
        yield from ((name, text, number) for text, number in found.items())


def _conditions(name: str, condition: Any) -> Iterator[_Condition]:
    if isinstance(condition, dict) and "ne" in condition and _is_plain(condition["ne"]):
        yield _Condition("facts", _test(name, condition["ne"])).inherited(negated=True)
        if not (condition := {key: value for key, value in condition.items() if key != "ne"}):
            return
    yield _Condition("facts", _test(name, condition))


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
                f"The filter on {name!r} misuses {operator[:40]!r}. `in` takes a list, `ne` one "
                f"value, and `gt`, `gte`, `lt` and `lte` a number or text, as in {_EXAMPLE}."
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
