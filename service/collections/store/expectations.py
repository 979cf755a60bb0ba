"""What a writer may demand of a stored shape, so that it overwrites nothing unseen."""

from dataclasses import dataclass

from ...errors import PreconditionError

ANY = "*"


@dataclass(frozen=True)
class Expectation:
    """The tags of `If-Match` and of `If-None-Match`."""

    one_of: frozenset[str] | None = None
    none_of: frozenset[str] = frozenset()

    def excludes(self, etag: str) -> bool:
        return bool({ANY, etag} & self.none_of)

    def check(self, id: str, etag: str | None) -> None:
        """`etag` is None if the id is not stored."""
        if self.one_of is not None and not (etag and {ANY, etag} & self.one_of):
            raise PreconditionError(
                f"The shape {id!r} has been {'changed' if etag else 'deleted'} since it was read. "
                "Read it again."
            )
        if etag and self.excludes(etag):
            raise PreconditionError(
                f"There already is a shape with the id {id!r}. Choose another id, or replace it."
            )


ANYTHING = Expectation()
