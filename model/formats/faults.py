"""Messages for the faults that every format can have."""

from ..errors import InputError, UnknownFormatError


def damaged(cause: str) -> InputError:
    return InputError(f"{cause}. The file is damaged: export it again.")


def cut_off(what: str, declared: int, found: int) -> InputError:
    return InputError(
        f"The file declares {declared:,} {what} but holds {max(found, 0):,}. It is cut off, or its "
        "count is wrong: copy or export it again."
    )


def surplus(what: str) -> InputError:
    return InputError(
        f"The file holds more data than the {what} that it declares. Its count is wrong: correct "
        "it, or export the file again."
    )


def missing_extra(extra: str) -> UnknownFormatError:
    return UnknownFormatError(
        f"Reading {extra.upper()} needs the extra `{extra}`. Install anypose[{extra}]: in its "
        f"folder, pip install '.[{extra}]'."
    )
