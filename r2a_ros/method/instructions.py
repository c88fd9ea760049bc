"""Turns an instruction into a distribution over the demonstrated tasks."""

import functools
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.errors import DataError, ModelError
from r2a_ros.messages import Match
from r2a_ros.method.tuning import INSTRUCTIONS

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"


def normalize(instruction: str) -> str:
    """The wording without its case, spacing and end punctuation."""
    return " ".join(unicodedata.normalize("NFKC", instruction).casefold().split()).rstrip(".!?,;:。 ")


def number_tasks(instructions: Sequence[str]) -> tuple[tuple[str, ...], Indices]:
    """The distinct wordings in order of appearance, and each instruction's index among them."""
    first: dict[str, tuple[int, str]] = {}
    tasks = [first.setdefault(normalize(text), (len(first), text))[0] for text in instructions]
    return tuple(text for _, text in first.values()), np.array(tasks)


@functools.cache
def load_encoder() -> Callable[[Sequence[str]], Floats]:
    """A function from sentences to unit vectors."""
    run = _load(ENCODER, "AutoModel")

    def encode(sentences: Sequence[str]) -> Floats:
        output, tokens = run(list(sentences))
        vectors = (output.last_hidden_state * tokens["attention_mask"][..., None]).sum(1).numpy()
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return encode


@functools.cache
def load_nli_model() -> Callable[[str, str], Floats]:
    """A function that gives the probabilities that one sentence contradicts another, and that it entails it."""
    run = _load(NLI_MODEL, "AutoModelForSequenceClassification")
    return lambda first, second: run([first], [second])[0].logits.softmax(1)[0, :2].numpy()


def _load(name: str, kind: str) -> Callable[..., Any]:
    """A function from sentences to a model's output and their tokens. Downloads only what is not cached."""
    import torch
    import transformers

    transformers.utils.logging.disable_progress_bar()
    for offline in (True, False):
        try:
            model = getattr(transformers, kind).from_pretrained(name, local_files_only=offline, use_safetensors=True)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=offline)
            break
        except OSError as error:
            if not offline:
                raise ModelError(
                    f"A wording that was not demonstrated needs the language model {name}, which is "
                    "not cached and could not be downloaded. Use a demonstrated wording, or go online once."
                ) from error

    @torch.inference_mode()
    def run(*sentences: list[str]) -> Any:
        tokens = tokenizer(*sentences, padding=True, truncation=True, return_tensors="pt")
        return model(**tokens), tokens

    return run


class InstructionMatcher:
    """Matches demonstrated wordings directly, and others by their meaning."""

    def __init__(self, instructions: Sequence[str]) -> None:
        self._instructions = instructions
        self._wordings = [normalize(text) for text in instructions]

    @functools.cached_property
    def _embeddings(self) -> Floats:
        return load_encoder()(self._wordings)

    def lookup(self, instruction: str) -> Match | None:
        """The match for a demonstrated wording, which takes no language model, and None for any other."""
        if (wording := normalize(instruction)) not in self._wordings:
            return None
        tasks = np.array([wording == known for known in self._wordings], np.float32)
        return Match(tasks, 1.0, self._instructions[int(tasks.argmax())])

    def match(self, instruction: str) -> Match:
        """Raises DataError for an empty instruction, and ModelError if a language model is needed and absent."""
        wording = normalize(instruction) if isinstance(instruction, str) else None
        if wording is not None and (known := self.lookup(instruction)):
            return known
        if not wording:
            raise DataError(f"The instruction must be text such as {self._wordings[0]!r}, not {instruction!r}.")
        similarity = self._embeddings @ load_encoder()([wording])[0]
        odds = np.exp((similarity - similarity.max()) / INSTRUCTIONS.temperature)
        familiarity = float(
            np.interp(similarity.max(), [INSTRUCTIONS.unrelated_similarity, INSTRUCTIONS.paraphrase_similarity], [0, 1])
        )
        # Similarity goes by topic: taking a thing out of a pot is very like putting it in.
        contradicts, entails = load_nli_model()(wording, self._wordings[odds.argmax()]) if familiarity else (0, 0)
        familiarity *= bool(contradicts < INSTRUCTIONS.contradiction_probability)
        same = familiarity == 1 and entails >= INSTRUCTIONS.entailment_probability
        return Match(odds / odds.sum(), familiarity, self._instructions[odds.argmax()] if same else "")
