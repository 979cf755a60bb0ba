"""Progress and messages go to standard error, so that results can be piped."""

from rich.console import Console

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
