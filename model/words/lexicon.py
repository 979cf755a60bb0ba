"""Shapes and words as vectors of one space, and how well they fit each other."""

import io
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import InputError, LimitError
from ..geometry.kernel import Floats
from .settings import TYPICAL, VECTORS, WordsSettings
from .towers import Read, TextTower

MAX_LABELS = 256

# Fitted on two training splits, with lists of labels that did and did not hold the right one.
_TEMPERATURE = 1.1
_FIT, _LEAD, _OFFSET = 0.28, 0.31, 3.0
_ATYPICAL = 0.7
_CENTRING = 0.3
_SHORTLIST = 5  # of the bundle's names: if so many share under half the score, none stands out


class Naming(NamedTuple):
    labels: Sequence[str]
    scores: Floats  # they sum to 1
    familiarity: float  # the probability that one of the labels is right


class Lexicon:
    def __init__(self, read: Read, settings: WordsSettings, names: Sequence[str]) -> None:
        self._read, self._settings, self._names = read, settings, names
        self._tower = TextTower(read)

    @cached_property
    def _named(self) -> Floats:
        return np.load(io.BytesIO(self._read(VECTORS)))

    @cached_property
    def _typical(self) -> Floats:
        return np.load(io.BytesIO(self._read(TYPICAL)))

    def vectors(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each label or phrase."""
        prompts = self._settings.prompts
        sentences = [self._sentence(prompt, text) for text in texts for prompt in prompts]
        return unit(self._tower.run(sentences).reshape(len(texts), len(prompts), -1).sum(axis=1))

    def query(self, text: str) -> Floats:
        """For ranking shapes. What all names share would favour shapes that look like anything."""
        return unit(self.vectors([text])[0] - _CENTRING * self._named.mean(axis=0))

    def name(self, look: Floats, labels: Sequence[str] = ()) -> Naming:
        """Among `labels`, or the bundle's names. Labels that fit worse than those are doubted."""
        labels = [labels] if isinstance(labels, str) else list(dict.fromkeys(labels))
        if len(labels) > MAX_LABELS:
            raise LimitError(f"There are {len(labels):,} labels. Give {MAX_LABELS} at most.")
        # Some words, such as "tool", fit any grey shape. Only what sets this one apart counts.
        look = look - _ATYPICAL * self._typical
        scale, bias = self._settings.logit_scale, self._settings.logit_bias
        known = scale * self._named @ look + bias
        logits = scale * self.vectors(labels) @ look + bias if labels else known
        best = float(logits.max())
        scores = np.exp((logits - best) / _TEMPERATURE)
        scores /= scores.sum()
        if not labels:
            return Naming(self._names, scores, min(float(np.sort(scores)[-_SHORTLIST:].sum()), 1.0))
        odds = _FIT * best + _LEAD * min(best - float(known.max()), 0) + _OFFSET
        return Naming(labels, scores, (1 + math.tanh(odds / 2)) / 2)

    def _sentence(self, prompt: str, text: str) -> str:
        """The tokenizer would drop hyphens and underscores, and so join the words of `hex_nut`."""
        words = "".join(c if c.isprintable() and c not in "_-<>" else " " for c in text[:1000])
        if not any(map(str.isalnum, words)):
            raise InputError(f"{text[:80]!r} holds no word. Give one, such as `gear`.")
        first, *rest = words.split()
        has_article = rest and first.lower() in ("a", "an", "the")
        sentence = prompt.replace("{}", " ".join(rest if has_article else [first, *rest]))
        if len(text) > 1000 or self._tower.tokens(sentence).overflowing:
            raise LimitError(f"{text[:40]!r}... is too long. Give about 30 words at most.")
        return sentence


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
