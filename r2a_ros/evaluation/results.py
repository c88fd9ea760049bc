"""Decides what a run of `r2a eval` may do to a results file that is already there."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from r2a_ros.errors import DataError
from r2a_ros.evaluation.summary import Results, current_release, read_results, write_outcomes
from r2a_ros.evaluation.trials import Outcome, Trial
from r2a_ros.method.store.files import lock_folder

LOCK_TIMEOUT_S = 30.0


class ResultsFile:
    """One policy's outcomes with one model and one release. An outcome is replaced only by a rerun of its trial.

    Raises DataError on construction if the file holds something that this run could neither keep nor rerun.
    """

    def __init__(self, path: Path, policy: str, model_hash: str, trials: Sequence[Trial], resume: bool) -> None:
        self._path, self._trials, self._resume = path, set(trials), resume
        self._policy = f"policy {policy} with model "
        self._subject = self._policy + model_hash[:12]
        self.backup: Path | None = None
        """Where the outcomes of another model or release were moved, once all their trials were being rerun."""
        results = self._read()
        self.outcomes = {} if self._is_outdated(results) else {each.trial: each for each in results.outcomes}

    def save(self, outcomes: Sequence[Outcome]) -> None:
        """Merges these with what the file holds now, to which another run may have added."""
        busy = DataError(f"Cannot write {self._path}: another command holds its folder. Give --json another folder.")
        with lock_folder(self._path.parent, LOCK_TIMEOUT_S, busy):
            results = self._read()
            earlier = results.outcomes
            if self._is_outdated(results):
                names = (self._path.with_suffix(f".{number}{self._path.suffix}") for number in itertools.count(1))
                self.backup = next(name for name in names if not os.path.lexists(name))
                self._path.rename(self.backup)
                earlier = []
            self.outcomes = {each.trial: each for each in (*earlier, *outcomes)}
            write_outcomes(self._path, list(self.outcomes.values()), self._subject)

    def _read(self) -> Results:
        if self._path.exists() and self._path.stat().st_size:
            return read_results(self._path)
        return Results([], set(), set())

    def _is_outdated(self, results: Results) -> bool:
        """Whether this run repeats the file's with another model or release. Raises DataError for other conflicts."""
        subjects, releases = results.subjects - {self._subject}, results.releases - {current_release()}
        if not subjects and not releases:
            return False
        same_policy = all(subject.startswith(self._policy) for subject in subjects)
        if same_policy and not self._resume and all(each.trial in self._trials for each in results.outcomes):
            return True
        if subjects:
            raise DataError(f"{self._path} measured {min(subjects)}, not {self._subject}. Give --json another file.")
        raise DataError(
            f"{self._path} was made by another release of R2A ({min(releases) or '0.1.0'}), whose results cannot be "
            "pooled with this one's. Give --json another file."
        )
