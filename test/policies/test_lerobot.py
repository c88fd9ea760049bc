import numpy as np
import pytest
import torch

from r2a_ros.errors import ConfigError, PolicyError

pytest.importorskip("lerobot", reason="LeRobot is not installed")


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    """A small ACT with random weights, saved as LeRobot's trainer saves it."""
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.act.modeling_act import ACTConfig, ACTPolicy
    from lerobot.policies.factory import make_pre_post_processors

    torch.manual_seed(0)
    config = ACTConfig(
        input_features={
            "observation.state": PolicyFeature(FeatureType.STATE, (14,)),
            "observation.images.top": PolicyFeature(FeatureType.VISUAL, (3, 48, 64)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (14,))},
        chunk_size=10,
        n_action_steps=10,
        dim_model=32,
        dim_feedforward=32,
        pretrained_backbone_weights=None,
        device="cpu",
    )
    stats = {
        key: {"mean": torch.rand(shape), "std": torch.rand(shape) + 0.5}
        for key, shape in (("observation.state", 14), ("action", 14), ("observation.images.top", (3, 1, 1)))
    }
    parts = (ACTPolicy(config).eval(), *make_pre_post_processors(config, dataset_stats=stats))
    path = tmp_path_factory.mktemp("act")
    for part in parts:
        part.save_pretrained(path)
    return f"lerobot:{path}", parts


def test_the_chunk_is_what_lerobots_own_loop_would_execute(act, load, observation):
    from lerobot.utils.control_utils import predict_action

    url, (model, before, after) = act
    policy = load(url, cameras={"cam_high": "top"}, device="cpu")
    policy.reset()
    frame = {"observation.state": observation.state, "observation.images.top": observation.images["cam_high"]}
    expected = [predict_action(frame, model, torch.device("cpu"), before, after, False)[0] for _ in range(10)]
    assert policy.infer(observation) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize(
    ("conventions", "message"),
    [
        ({}, r"\['top'\].*`cameras`"),
        ({"cameras": {"cam_high": "top"}, "image_size": [32, 32]}, "`image_size`"),
    ],
)
def test_images_that_act_was_not_trained_on_are_refused(act, load, observation, conventions, message):
    with pytest.raises(PolicyError, match=message):
        load(act[0], **conventions).infer(observation)


def test_a_folder_that_is_no_checkpoint_is_named(load, tmp_path):
    with pytest.raises(ConfigError, match="pretrained_model"):
        load(f"lerobot:{tmp_path}")
