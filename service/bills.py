"""Bills of materials as CSV."""

import csv
import io
from collections.abc import Mapping

from ..model.assemblies import Bill
from .reports import as_text


def bills_as_csv(bills: Mapping[str, Bill]) -> str:
    """A row for each component of each file."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("file", "name", "count", "size", "units", "faces", "other_names"))
    for file, bill in bills.items():
        for entry in bill["components"]:
            figures = entry["count"], f"{entry['size']:.6g}", bill["shape"]["units"], entry["faces"]
            others = " | ".join(entry["other_names"])
            writer.writerow([as_text(file), as_text(entry["name"]), *figures, as_text(others)])
    return text.getvalue()
