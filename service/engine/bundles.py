"""The bundles that an engine offers."""

from ...model.runtime.bundle import Bundle, shipped
from ..errors import NotFoundError, SetupError


class Bundles(dict[str, Bundle]):
    """By name: those asked for, in order, and then the shipped ones whose names are still free."""

    def __init__(self, wanted: list[str]) -> None:
        for bundle in map(Bundle.open, wanted):
            if self.setdefault(bundle.manifest.name, bundle.in_memory()).hash != bundle.hash:
                raise SetupError(
                    f"Two bundles are named {bundle.manifest.name!r}. Change `name` in the "
                    f"manifest of {bundle.folder}."
                )
        self._upright = Bundle.open().in_memory()
        for bundle in map(Bundle.open, shipped()):
            self.setdefault(bundle.manifest.name, bundle.in_memory())

    def find(self, name: str | None, task: str) -> Bundle:
        """The one of that name, or the first that does the task."""
        if task == "orient":  # a user's classifier may never have learnt the way up
            return self.find(name, "classify") if name else self._upright
        if task == "words":
            knowing = (bundle for bundle in self.values() if bundle.manifest.words)
            bundle = (not name and next(knowing, None)) or self.find(name, "classify")
            bundle.manifest.need_words()
            return bundle
        able = {key: bundle for key, bundle in self.items() if task in bundle.manifest.tasks}
        if found := able.get(name or next(iter(able), "")):
            return found
        raise NotFoundError(
            f"No model named {name!r} is loaded that can {task}. These can: {', '.join(able)}."
        )
