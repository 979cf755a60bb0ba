"""Bills of materials as CSV."""

from collections.abc import Mapping, Sequence

from ..model.assemblies import Bill
from .reports import as_text, spreadsheet


def bills_as_csv(bills: Mapping[str, Bill]) -> str:
    """A row for each component of each file."""
    rows: list[Sequence[object]] = [
        ("file", "name", "count", "size", "units", "faces", "other_names")
    ]
    for file, bill in bills.items():
        for entry in bill["components"]:
            figures = entry["count"], f"{entry['size']:.6g}", bill["shape"]["units"], entry["faces"]
            others = " | ".join(entry["other_names"])
            rows.append([as_text(file), as_text(entry["name"]), *figures, as_text(others)])
    return spreadsheet(rows)
