"""The named groups, solids and subfigures of an IGES, which OpenCASCADE leaves as one heap."""

import re
from functools import cache
from itertools import groupby
from typing import NamedTuple

from .encoding import decode

_SOLID, _SUBFIGURE, _GROUP, _PROPERTY, _INSTANCE, _SHELL = 186, 308, 402, 406, 408, 514
_GROUP_FORMS, _NAME_FORM = (1, 7), 15
_SURFACES = {114, 118, 120, 122, 128, 140, 143, 144, 510}
_FIELD = re.compile(rb" *(?:(\d+)H|([^,;]*))")


class _Entity(NamedTuple):
    kind: int
    form: int
    is_dependent: bool
    label: bytes
    lines: slice  # of its parameters


def surface_runs(data: bytes) -> list[tuple[str, int]]:
    """In the order in which OpenCASCADE reads them, runs of surfaces as a name and a count.

    Raises ValueError, LookupError or RecursionError where it cannot follow the file.
    """
    records = data.splitlines()
    directory, lines = ([r for r in records if r[72:73] == letter] for letter in (b"D", b"P"))
    entities = {
        2 * at + 1: _Entity(
            int(first[:8]),
            int(second[32:40].strip() or 0),
            first[67:68] in b"13",
            second[56:64].strip(),
            slice(int(first[8:16]) - 1, int(first[8:16]) - 1 + int(second[24:32])),
        )
        for at, (first, second) in enumerate(zip(directory[::2], directory[1::2], strict=True))
    }

    def fields(entity: _Entity) -> list[bytes]:
        return _fields(b"".join(line[:64] for line in lines[entity.lines]))[1:]

    @cache
    def contents(number: int) -> tuple[str, list[int]]:
        """The name and the members of an entity that holds others."""
        entity = entities[number]
        if entity.kind == _GROUP and entity.form not in _GROUP_FORMS:
            return "", []
        name, members, rest = _parts(entity.kind, fields(entity))
        for pointer in rest[int(rest[0] or 0) + 2 :] if rest else []:  # its properties
            if (found := entities[int(pointer)])[:2] == (_PROPERTY, _NAME_FORM):
                name = name or fields(found)[1]
        return decode(name or entity.label), [int(each) for each in members]

    def runs(numbers: list[int], name: str) -> list[tuple[str, int]]:
        found = []
        for is_surface, alike in groupby(numbers, lambda each: entities[each].kind in _SURFACES):
            if is_surface:
                found.append((name, len(list(alike))))
            elif holders := [each for each in alike if each in holding]:
                for own, members in map(contents, holders):
                    found += runs(members, own or name)
        return found

    kinds = (_SOLID, _SUBFIGURE, _GROUP, _INSTANCE, _SHELL)
    holding = {number for number, entity in entities.items() if entity.kind in kinds}
    held = {member for number in holding for member in contents(number)[1]}
    return runs([n for n, each in entities.items() if n not in held and not each.is_dependent], "")


def _parts(kind: int, fields: list[bytes]) -> tuple[bytes, list[bytes], list[bytes]]:
    """The name, the members and the further pointers among an entity's parameters."""
    if kind == _INSTANCE:
        return b"", fields[:1], fields[5:]
    if kind == _SOLID:
        end = 3 + 2 * int(fields[2] or 0)
        return b"", [fields[0], *fields[3:end:2]], fields[end:]
    name, fields = (fields[1], fields[2:]) if kind == _SUBFIGURE else (b"", fields)
    step = 2 if kind == _SHELL else 1
    end = 1 + step * int(fields[0])
    return name, fields[1:end:step], fields[end:]


def _fields(text: bytes) -> list[bytes]:
    """A string is its length, an H and its letters."""
    fields, at = [], 0
    while (match := _FIELD.match(text, at)) and at < len(text):
        at = match.end() + int(match[1] or 0)
        fields.append(text[match.end() : at] if match[1] else match[2].strip())
        if text[at : at + 1] == b";":
            break
        at += 1
    return fields
