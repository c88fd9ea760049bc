"""Gives the policy its images and its instruction as the demonstrations would have given them."""

import copy
import dataclasses
from collections import defaultdict
from pathlib import Path
from typing import Any

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import DataError
from r2a_ros.messages import Match
from r2a_ros.method.alignment.camera import CameraAligner
from r2a_ros.method.alignment.reference_view import ReferenceView
from r2a_ros.method.instructions import InstructionMatcher, number_tasks
from r2a_ros.method.store.folder import Model, read_model
from r2a_ros.policies.policy import Observation


class Aligner:
    """Undoes a moved camera, changed light and rewording. One instance follows one robot, in one thread.

    Call `reset` to start an episode, and `align` before each policy call, beginning with the arms at a demonstrated
    start. Whatever looks familiar, or cannot be made to, is passed on as it is.
    """

    def __init__(self, model: Model) -> None:
        self._matcher = InstructionMatcher(number_tasks([demo.instruction for demo in model.demonstrations])[0])
        self._views = read_views(model)
        self._cameras: dict[str, CameraAligner] | None = None
        self._given = self.instruction = ""

    @classmethod
    def load(cls, path: str | Path) -> "Aligner":
        """Reads a model folder. Raises ModelError."""
        return cls(read_model(path)[1])

    def reset(self, instruction: str, match: Match | None = None) -> None:
        """Starts an episode. Without its `match`, a wording that was not demonstrated loads the language models."""
        match = match or self._matcher.match(instruction)
        views = self._views.get(match.likeliest, {}) if match.familiarity else {}
        self._cameras = {name: CameraAligner(view) for name, view in views.items()}
        self._given, self.instruction = instruction, match.wording or instruction

    def align(self, observation: Observation) -> Observation:
        """The observation to give the policy. Images keep their sizes. Raises DataError."""
        if (cameras := self._cameras) is None:
            raise DataError("No episode has started. Call reset(instruction) first.")
        images = dict(observation.images)
        for name in images.keys() & cameras.keys():
            shape, kind = getattr(images[name], "shape", ()), getattr(images[name], "dtype", None)
            if shape[2:] != (3,) or not all(shape) or kind != "uint8":
                raise DataError(f"The image from {name} is {shape} of {kind}. Give (height, width, 3) of uint8.")
            images[name] = cameras[name].align(images[name])
        return Observation(observation.state, images, self.instruction)

    @property
    def adjusted(self) -> list[str]:
        """What was undone in the last observation, such as `cam_high: camera, light`."""
        names = {name: [each.name for each in camera.adjustments] for name, camera in (self._cameras or {}).items()}
        wording = [f"instruction: {self.instruction}"] if self.instruction != self._given else []
        return wording + [f"{camera}: {', '.join(kinds)}" for camera, kinds in sorted(names.items()) if kinds]

    @property
    def references(self) -> dict[str, Image]:
        """What each fixed camera usually showed when a demonstration began, as a thumbnail."""
        return {name: view.median for views in self._views.values() for name, view in views.items()}

    def fork(self) -> "Aligner":
        """An aligner for another robot, with no episode yet."""
        twin = copy.copy(self)
        twin._cameras = None
        return twin


def read_views(model: Model) -> dict[int, dict[str, ReferenceView]]:
    """A model's views, by task and camera."""
    fields: dict[tuple[int, str], dict[str, Any]] = defaultdict(dict)
    for key, value in model.part("views").items():
        task, field, camera = key.split(".", 2)
        fields[int(task), camera][field] = value
    views: dict[int, dict[str, ReferenceView]] = {}
    for (number, camera), values in fields.items():
        views.setdefault(number, {})[camera] = ReferenceView(**values)
    return views


def view_weights(task: int, camera: str, view: ReferenceView) -> dict[str, Floats]:
    """One view, as entries of `Model.weights`."""
    return {f"views.{task}.{field}.{camera}": value for field, value in dataclasses.asdict(view).items()}
