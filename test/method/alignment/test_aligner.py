"""Scenes here are drawn with textures and sensor noise, unlike the simulation's."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros import Aligner
from r2a_ros.config import share_path
from r2a_ros.errors import DataError
from r2a_ros.method import instructions
from r2a_ros.method.alignment.aligner import read_views
from r2a_ros.method.store.folder import Model, read_model, write_model
from r2a_ros.policies.policy import Observation
from r2a_ros.training.views import describe_views, with_views

CUP = "Put the cup on the shelf."
SIZE = (256, 192)
GRAIN = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 14, (192, 256, 1)), (0, 0), 3, sigmaY=1)[..., None]
TABLE = np.uint8(np.array([170, 140, 100]) + GRAIN)


def scene(seed, later=False, table=TABLE, room_shift=0):
    """A wall with a shelf, a table with two things on it, and an arm that is parked at first."""
    rng, image = np.random.default_rng(seed), table.copy()
    image[:50] = (90, 100, 120)
    cv2.rectangle(image, (20, 10), (70, 40), (230, 230, 220), -1)
    cv2.rectangle(image, (200, 20), (230, 70), (60, 40, 30), -1)
    for x, colour in ((80, (220, 30, 30)), (170, (30, 60, 220))):
        cv2.circle(image, tuple(rng.integers(-25, 25, 2) + np.array([x, 140])), 9, colour, -1)
    image = np.roll(image, room_shift, 1)
    cv2.rectangle(image, (115, 30), (145, 70), (25, 25, 25), -1)
    hand = rng.integers(-25, 25, 2) + np.array([170, 130]) if later else (75, 85)
    cv2.line(image, (130, 50), tuple(hand), (45, 45, 50), 14)
    return np.uint8(np.clip(image + rng.normal(0, 2, image.shape), 0, 255))


def filmed(demo, seed):
    def images(steps):
        for step in steps:
            yield {"top.rgb": scene(seed, step > 0), "wrist": np.roll(scene(seed)[40:100, 100:180], step, (0, 1))}

    return replace(demo, images=images)


def moved(image, degrees=4, pixels=6):
    move = cv2.getRotationMatrix2D((128, 96), degrees, 1) + np.array([[0, 0, pixels], [0, 0, 0]])
    return cv2.warpAffine(image, move, SIZE, borderMode=cv2.BORDER_REPLICATE)


def dimmed(image):
    return np.uint8(image * (0.5, 0.4, 0.6))


def show(aligner, image):
    return aligner.align(Observation(None, {"top.rgb": image}, "")).images["top.rgb"]


def red_thing(image):
    return np.mean(np.nonzero(np.abs(image - np.array([220, 30, 30])).max(2) < 40), 1)


@pytest.fixture(scope="module")
def filmed_model(odd_robot, make_demo):
    return with_views(Model(odd_robot, [filmed(make_demo(seed, 0), seed) for seed in range(20)], {}))


@pytest.fixture
def aligner(filmed_model, tmp_path):
    write_model(tmp_path, filmed_model)
    aligner = Aligner.load(tmp_path)
    aligner.reset(CUP)
    return aligner


def test_only_a_fixed_camera_gets_a_view(filmed_model, odd_robot, make_demo):
    assert describe_views(filmed_model).endswith("for top.rgb.")
    for demonstrations in ([make_demo(seed) for seed in range(20)], filmed_model.demonstrations[:4]):
        assert "No image will be aligned" in describe_views(with_views(Model(odd_robot, demonstrations, {})))


@settings(max_examples=15)
@given(st.integers(100, 10**6))
def test_familiar_images_and_other_cameras_pass_untouched(filmed_model, seed):
    aligner = Aligner(filmed_model)
    aligner.reset(CUP)
    for later in (False, True):
        images = {"top.rgb": scene(seed, later), "wrist": dimmed(scene(seed))}
        assert all(image is images[name] for name, image in aligner.align(Observation(None, images, "")).images.items())


@pytest.mark.parametrize(
    ("change", "undone"),
    [(moved, "camera"), (dimmed, "light"), (lambda image: moved(dimmed(image), -3, -5), "camera, light")],
)
def test_a_change_is_undone_for_the_whole_episode(aligner, change, undone):
    for later in (False, True):
        truth, shown = scene(100, later), change(scene(100, later))
        aligned = show(aligner, shown)
        assert aligner.adjusted == [f"top.rgb: {undone}"]
        assert cv2.absdiff(aligned, truth).mean() < 0.5 * cv2.absdiff(shown, truth).mean()
        assert red_thing(aligned) == pytest.approx(red_thing(truth), abs=1.5)


def test_light_that_changes_during_an_episode_is_followed(aligner):
    show(aligner, scene(100))
    for change, undone in ((dimmed, ["top.rgb: light"]), (np.copy, [])):
        aligned = show(aligner, change(scene(100, True)))
        assert aligner.adjusted == undone and cv2.absdiff(aligned, scene(100, True)).mean() < 3


def contrast(image, thing):
    """The largest difference in a channel between a thing and the band around it."""
    around = cv2.dilate(np.uint8(thing), np.ones((9, 9), np.uint8)).astype(bool) & ~thing
    return np.abs(np.median(image[thing], 0) - np.median(image[around], 0)).max()


def own_things(seed):
    return [np.abs(scene(seed) - np.array(colour)).max(2) < 12 for colour in ((220, 30, 30), (30, 60, 220))]


def shaded(image, share, edge=200):
    return np.uint8(image * np.interp(np.arange(256), [edge - 10, edge + 10], [share, 1])[:, None])


@pytest.mark.parametrize("colour", [(250, 250, 250), (15, 15, 15), (225, 175, 150), (40, 90, 200)])
@pytest.mark.parametrize("share", [0.1, 0.18, 0.25])
@pytest.mark.parametrize("light", [np.copy, dimmed])
def test_a_large_plain_object_keeps_its_contrast(aligner, colour, share, light):
    thing, image = np.zeros((192, 256), bool), scene(100)
    thing[90:186, 120 : 120 + round(share * 192 * 256 / 96)] = True
    image[thing] = colour
    assert contrast(show(aligner, light(image)), thing) > 0.8 * contrast(light(image), thing)


@pytest.mark.parametrize(
    "colours",
    [((40, 160, 60), (210, 220, 90)), ((255, 255, 255), (70, 25, 0)), ((200, 45, 45),) * 2, ((50, 40, 30),) * 2],
)
def test_the_scenes_objects_keep_their_contrast_on_a_new_tablecloth(aligner, colours):
    image = scene(100, table=np.uint8(np.where(np.arange(256)[:, None] // 8 % 2, *colours) * np.ones((192, 1, 1))))
    aligned = show(aligner, image)
    for thing in own_things(100):
        assert contrast(aligned, thing) > 0.8 * contrast(image, thing)
        assert np.ptp(np.median(aligned[thing], 0)) > 150


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6])
@pytest.mark.parametrize("edge", [60, 130, 200])
def test_the_scenes_objects_keep_their_contrast_under_a_shadow(aligner, share, edge):
    image = shaded(scene(100), share, edge)
    aligned = show(aligner, image)
    assert all(contrast(aligned, thing) > 0.8 * contrast(image, thing) for thing in own_things(100))


@pytest.mark.parametrize(("change", "left"), [(np.copy, []), (moved, ["top.rgb: camera"])])
def test_a_relight_stands_aside_while_it_would_clip_an_object_away(aligner, change, left):
    dim, plate = np.uint8(scene(100) * 0.4), cv2.circle(np.zeros((192, 256), np.uint8), (225, 165), 9, 1, -1) > 0
    sunlit = shaded(scene(100), 0.4)
    sunlit[plate] = 250
    show(aligner, change(dim))
    assert contrast(show(aligner, change(sunlit)), plate) > 0.8 * contrast(sunlit, plate) and aligner.adjusted == left
    show(aligner, change(dim))
    assert aligner.adjusted[0].endswith("light")


def test_the_shipped_models_views_open():
    views = [
        view for task in read_views(read_model(share_path("models", "aloha_sim"))[1]).values() for view in task.values()
    ]
    assert views and all(view.parked.any() and view.residual(view.median) >= 0 for view in views)


@pytest.mark.parametrize("pixels", [-12, -6, 4, 8, 16])
def test_a_room_that_has_moved_against_the_arms_is_not_moved_back(aligner, pixels):
    shown = scene(100, room_shift=pixels)
    assert red_thing(show(aligner, shown)) == pytest.approx(red_thing(shown), abs=0.5)


@pytest.mark.parametrize(
    "image",
    [np.zeros((192, 256, 3), np.uint8), np.full((3, 4, 3), 255, np.uint8), dimmed(scene(1))[:, :192], scene(1)[::-1]],
)
def test_a_covered_cropped_or_wholly_different_view_is_left_alone(aligner, image):
    assert show(aligner, image) is image


def test_an_unknown_instruction_leaves_images_alone(aligner, monkeypatch):
    monkeypatch.setattr(instructions, "load_encoder", lambda: lambda texts: np.eye(2)[[int("cup" in texts[0])]])
    aligner.reset("dance")
    image = dimmed(scene(100))
    assert show(aligner, image) is image and aligner.instruction == "dance"


def test_the_policy_gets_the_demonstrated_wording(aligner):
    aligner.reset("put the CUP on the shelf")
    assert aligner.align(Observation(None, {}, "put the CUP on the shelf")).instruction == CUP
    assert aligner.adjusted == [f"instruction: {CUP}"]


def test_misuse_is_explained(aligner):
    with pytest.raises(DataError, match="uint8"):
        show(aligner, scene(1) / 255)
    with pytest.raises(DataError, match="reset"):
        show(aligner.fork(), scene(1))
