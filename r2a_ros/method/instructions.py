"""Turns an instruction into a distribution over the demonstrated tasks."""

import functools
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.errors import DataError, ModelError

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEMPERATURE = 0.05
UNRELATED, PARAPHRASE = 0.42, 0.55
"""Cosine similarities between which an instruction goes from unknown to known."""


@dataclass(frozen=True)
class Match:
    """A probability for each task, and how far the instruction is like any of them, from 0 to 1."""

    tasks: Floats
    familiarity: float


def normalize(instruction: str) -> str:
    """The wording without its case, spacing and end punctuation."""
    return " ".join(unicodedata.normalize("NFKC", instruction).casefold().split()).rstrip(".!?,;:。 ")


def number_tasks(instructions: Sequence[str]) -> tuple[tuple[str, ...], Indices]:
    """The distinct wordings in order of appearance, and each instruction's place among them."""
    first: dict[str, tuple[int, str]] = {}
    tasks = [first.setdefault(normalize(text), (len(first), text))[0] for text in instructions]
    return tuple(text for _, text in first.values()), np.array(tasks)


@functools.cache
def load_encoder() -> Callable[[Sequence[str]], Floats]:
    """A function from sentences to unit vectors. Downloads the encoder only if it is not cached."""
    import torch
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    for offline in (True, False):
        try:
            model = AutoModel.from_pretrained(ENCODER, local_files_only=offline, use_safetensors=True).eval()
            tokenizer = AutoTokenizer.from_pretrained(ENCODER, local_files_only=offline)
            break
        except OSError as error:
            if not offline:
                raise ModelError(
                    f"A wording that was not demonstrated needs the sentence encoder {ENCODER}, which is "
                    "not cached and could not be downloaded. Use a demonstrated wording, or go online once."
                ) from error

    def encode(sentences: Sequence[str]) -> Floats:
        tokens = tokenizer(list(sentences), padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            words = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
            return torch.nn.functional.normalize(words.sum(1)).numpy()

    return encode


class InstructionMatcher:
    """Matches demonstrated wordings directly, and others by their meaning."""

    def __init__(self, instructions: Sequence[str]) -> None:
        self._wordings = [normalize(text) for text in instructions]

    @functools.cached_property
    def _embeddings(self) -> Floats:
        return load_encoder()(self._wordings)

    def match(self, instruction: str) -> Match:
        """Raises DataError for an empty instruction, and ModelError if the encoder is needed and absent."""
        wording = normalize(instruction) if isinstance(instruction, str) else None
        if wording in self._wordings:
            return Match(np.array([wording == known for known in self._wordings], np.float32), 1.0)
        if not wording:
            raise DataError(f"The instruction must be text such as {self._wordings[0]!r}, not {instruction!r}.")
        similarity = self._embeddings @ load_encoder()([wording])[0]
        odds = np.exp((similarity - similarity.max()) / TEMPERATURE)
        return Match(odds / odds.sum(), float(np.interp(similarity.max(), [UNRELATED, PARAPHRASE], [0, 1])))
