"""Builds the aligner's reference views from the demonstrations' images. Imports no torch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from r2a_ros.arrays import Image
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.alignment.aligner import read_views, view_weights
from r2a_ros.method.alignment.reference_view import build_reference_view, thumbnail
from r2a_ros.method.instructions import normalize, number_tasks
from r2a_ros.method.store.folder import Model

MAX_DEMONSTRATIONS = 50
"""Demonstrations of each task, at most."""


def with_views(model: Model) -> Model:
    """The model with a view for each fixed camera of each task that had none. Raises DataError for bad images."""
    tasks = number_tasks([demo.instruction for demo in model.demonstrations])[1]
    filmed: dict[int, list[Demonstration]] = defaultdict(list)
    for task, demo in zip(tasks.tolist(), model.demonstrations, strict=True):
        if demo.images:
            filmed[task].append(demo)
    weights = dict(model.weights)
    for task in filmed.keys() - read_views(model).keys():
        for camera, pairs in _sample_thumbnails(filmed[task]).items():
            if view := build_reference_view(*zip(*pairs, strict=True)):
                weights |= view_weights(task, camera, view)
    return replace(model, weights=weights)


def with_demonstrations(model: Model, demonstrations: Sequence[Demonstration]) -> Model:
    """The model with these in place of its own. Each view follows its task to its new number, or goes with it."""
    before, after = (
        [normalize(wording) for wording in number_tasks([demo.instruction for demo in each])[0]]
        for each in (model.demonstrations, demonstrations)
    )
    weights = {key: value for key, value in model.weights.items() if not key.startswith("views.")}
    for key, value in model.part("views").items():
        task, _, rest = key.partition(".")
        if (wording := before[int(task)]) in after:
            weights[f"views.{after.index(wording)}.{rest}"] = value
    return replace(model, demonstrations=demonstrations, weights=weights)


def describe_views(model: Model) -> str:
    """What alignment can do with this model, for its user."""
    if cameras := sorted({camera for views in read_views(model).values() for camera in views}):
        return f"A moved camera and other light will be undone for {', '.join(cameras)}."
    return "No image will be aligned: that needs a fixed camera, filmed in at least five demonstrations of a task."


def _sample_thumbnails(demonstrations: Sequence[Demonstration]) -> dict[str, list[tuple[Image, Image]]]:
    """Each camera's first thumbnail and a later one, from demonstrations spread over the whole set."""
    picks = np.unique(np.linspace(0, len(demonstrations) - 1, MAX_DEMONSTRATIONS).round().astype(int)).tolist()
    seen: dict[str, list[tuple[Image, Image]]] = defaultdict(list)
    for index, share in zip(picks, np.linspace(0.3, 0.95, len(picks)), strict=True):
        demo = demonstrations[index]
        assert demo.images
        if step := int(share * len(demo.states)):
            first, later = demo.images([0, step])
            for camera in first.keys() & later.keys():
                seen[camera].append((thumbnail(first[camera]), thumbnail(later[camera])))
    return seen
