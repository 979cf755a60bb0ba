"""Users' text on a terminal."""


def printable(text: str) -> str:
    """A file's name cannot move the cursor or start a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
