"""How large an input may be."""

from dataclasses import dataclass

from .errors import LimitError


@dataclass(frozen=True)
class Limits:
    """Each field is also an option of `anypose serve`, and an ANYPOSE_* variable."""

    max_upload_bytes: int = 1 << 30
    max_points: int = 50_000_000
    max_faces: int = 20_000_000
    max_unpacked_bytes: int = 2 << 30
    max_instances: int = 100_000
    max_components: int = 2_000

    def check(self, limit: str, value: int) -> None:
        """Refuse `value` if it is past the limit named `max_<limit>`."""
        allowed = getattr(self, f"max_{limit}")
        if value > allowed:
            raise LimitError(
                f"The input has {value:,} {limit.replace('_', ' ')} or more, and the limit is "
                f"{allowed:,}. Send a smaller one, or raise ANYPOSE_MAX_{limit.upper()}."
            )
