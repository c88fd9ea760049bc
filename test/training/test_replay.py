from dataclasses import replace

import numpy as np
import pytest

from r2a_ros.errors import PolicyError
from r2a_ros.policies.policy import Policy
from r2a_ros.training.replay import PROBES, replay


class Echo(Policy):
    """Holds the state, plus a bias, the image's brightness and sampling noise."""

    def __init__(self, bias=0.0, noise=0.0, fails_after=np.inf, seed=0):
        self.bias, self.noise, self.fails_after, self.calls = bias, noise, fails_after, 0
        self.rng = np.random.default_rng(seed)

    def infer(self, observation):
        self.calls += 1
        if self.calls > self.fails_after:
            raise PolicyError("The server went away.")
        seen = sum(image.mean() for image in observation.images.values())
        return observation.state + self.bias + seen + self.rng.normal(0, self.noise, (20, 14))


def test_each_chunk_belongs_to_its_frame_and_images(robot, waves):
    def images(frames):
        return ({"cam_high": np.full((2, 2, 3), frame, np.uint8)} for frame in frames)

    proposals = replay(Echo(), "echo", robot, [waves[0], *(replace(demo, images=images) for demo in waves[1:])])
    states = np.stack([demo.states for demo in waves])[proposals.demonstrations, proposals.frames]
    assert set(proposals.demonstrations) == set(range(1, 12))
    brightness, clean = (proposals.chunks[:, 0] - states).mean(1), ~proposals.degraded
    np.testing.assert_allclose(brightness[clean], proposals.frames[clean], atol=1e-4)
    assert clean.mean() == 0.75 and brightness[~clean].sum() < 0.9 * proposals.frames[~clean].sum()


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_rerun_reuses_the_chunks(robot, waves, noise, cache):
    first, policy = replay(Echo(noise=noise), "secret", robot, waves), Echo(noise=noise, seed=1)
    np.testing.assert_array_equal(replay(policy, "secret", robot, waves).chunks, first.chunks)
    assert policy.calls == 2 * PROBES
    assert not any(b"secret" in bytes(file) + file.read_bytes() for file in cache.rglob("*.*"))


def test_a_new_checkpoint_at_the_same_address_is_asked_again(robot, waves):
    old = replay(Echo(), "echo", robot, waves)
    np.testing.assert_allclose(replay(Echo(bias=0.01), "echo", robot, waves).chunks, old.chunks + 0.01, atol=1e-6)


def test_changed_demonstrations_are_replayed_again(robot, waves):
    old = replay(Echo(), "echo", robot, waves)
    new = replay(Echo(), "echo", robot, [*waves[:-1], replace(waves[-1], states=waves[-1].states + 1)])
    np.testing.assert_allclose(new.chunks[-1], old.chunks[-1] + 1, atol=1e-6)


def test_a_failed_replay_resumes_and_a_damaged_file_is_made_again(robot, waves, cache):
    with pytest.raises(PolicyError, match=r"wave 10.*went away.*no images"):
        replay(Echo(fails_after=41), "echo", robot, waves)
    next(cache.rglob("5.safetensors")).write_bytes(b"damaged")
    policy = Echo()
    assert len(replay(policy, "echo", robot, waves).frames) == 12 * 4
    assert policy.calls == 2 * PROBES + 3 * 4
