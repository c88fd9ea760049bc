import pytest
import yaml

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError
from r2a_ros.robot.rig import load_rig

SOLO = """
name: solo
fps: 30
state: &columns [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate, gripper]
action: *columns
arms:
  - name: only
    joints: [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate]
    grippers: [gripper]
    model: vx300s
"""
TEXT = share_path("config/rigs/mobile_aloha.yaml").read_text()


@pytest.mark.parametrize("path", sorted(share_path("config/rigs").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_rig_loads_and_only_mobile_ones_have_a_base(path):
    assert bool(load_rig(path.stem).driven_robot.base) == path.stem.startswith("mobile")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "rig.yaml").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert load_rig(tmp_path / "rig.yaml") == load_rig("mobile_aloha")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cameras:", "camera:", "camera: unknown key"),
        ("  right:", "  left:", "'left' appears twice"),
        ("/follower_right", "/follower_left", "namespace of its own"),
        ("gripper: interbotix", "gripper: interbotics", "Did you mean 'interbotix'"),
        ("driver: interbotix", "driver: interbotics", "driver: .*Did you mean 'interbotix'"),
        ("topic: /cam_high", "topic: cam high", "cameras.cam_high.topic"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "rig.yaml").write_text(TEXT.replace(old, new))
    with pytest.raises(ConfigError, match=message):
        load_rig(tmp_path / "rig.yaml")


def test_a_single_arm_rig_needs_config_alone(tmp_path):
    (tmp_path / "solo.yaml").write_text(SOLO)
    rig = {"robot": "solo.yaml", "driver": "interbotix", "arms": {"only": {"namespace": "/arm", "gripper": "stanford"}}}
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig))
    assert len(load_rig(tmp_path / "rig.yaml").driven_robot.action) == 7
