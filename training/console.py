"""Progress and messages go to standard error, so that results can be piped."""

from rich.console import Console

from ..model.printing import printable

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """One line, whatever the names in it hold."""
    console.print(printable(message))
