"""Runs many trials, in as many processes as asked."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import torch

from r2a_ros.errors import R2AError
from r2a_ros.evaluation.episode import EpisodeRunner
from r2a_ros.evaluation.trials import Outcome, Trial
from r2a_ros.method.components import Components
from r2a_ros.policies.loading import load_policy
from r2a_ros.sim.environment import environment_class


@dataclass(frozen=True)
class Subject:
    """What is being evaluated. `model` is None when the policy runs alone."""

    policy: str
    policy_config: str | None
    model: Path | None
    environment: str = "aloha"


def run_trials(subject: Subject, trials: Sequence[Trial], jobs: int) -> Generator[Outcome, None, None]:
    """Each trial's outcome, in order. Outcomes do not depend on `jobs`."""
    context = multiprocessing.get_context("spawn")
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(min(jobs, len(trials) or 1), context, _prepare_worker)
    try:
        for future in [pool.submit(_run, subject, trial) for trial in trials]:
            yield future.result()
    except BrokenProcessPool as error:
        raise R2AError("A worker process died, most likely for lack of memory. Lower --jobs.") from error
    finally:
        # Waiting for episodes in progress would hang on a slow policy, or on a second Ctrl-C.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown(wait=False)


def _prepare_worker() -> None:
    """Keeps each worker to one core, and leaves Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.setdefault("LP_NUM_THREADS", "0")
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@cache
def _runner(subject: Subject) -> EpisodeRunner:
    environment = environment_class(subject.environment)()
    policy = load_policy(subject.policy, environment.robot, subject.policy_config)
    components = Components.load(subject.model, environment.robot) if subject.model else None
    return EpisodeRunner(environment, policy, components)


def _run(subject: Subject, trial: Trial) -> Outcome:
    return _runner(subject).run(trial)
