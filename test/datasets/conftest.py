"""Writers of small datasets in each format. Every picture's red value tells its frame number."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import av
import cv2
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from rosbags.rosbag2 import StoragePlugin, Writer

from r2a_ros.recording.versions import typestore

ARM = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate"]


class Samples:
    def __init__(self, folder):
        self.folder = folder
        self._sources = count()

    @staticmethod
    def motion(seed=0, frames=40, width=14):
        """States and actions that never rest; each action is a little ahead of its state."""
        rng = np.random.default_rng(seed)
        path = np.linspace(rng.uniform(0, 0.3, width), rng.uniform(0.7, 1, width), frames + 1, dtype="f4")
        return path[:-1].copy(), path[1:] + np.float32(0.001)

    @staticmethod
    def picture(frame, blue=230):
        return np.tile(np.array([47 * frame % 256, 90, blue], np.uint8), (64, 64, 1))

    def shows(self, image, frame, blue=230):
        return np.abs(image.astype(int) - self.picture(frame, blue)).max() < 12

    def jpegs(self, frames):
        """As ALOHA's recorder encodes them, taking RGB for BGR."""
        return [cv2.imencode(".jpg", self.picture(frame))[1].tobytes() for frame in range(frames)]

    def source(self, path, **statements):
        file = self.folder / f"source{next(self._sources)}.yaml"
        file.write_text(yaml.safe_dump({"path": str(path.relative_to(self.folder)), **statements}))
        return file

    def hdf5(self, name, datasets, **attributes):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w") as file:
            file.update(datasets)
            file.attrs.update(attributes)
        return path

    def aloha(self, name, motion=None, extra=(), **attributes):
        states, actions = motion or self.motion()
        datasets = {"observations/qpos": states, "action": actions, **dict(extra)}
        return self.hdf5(name, datasets, **{"instruction": "stack the cups", **attributes})

    def lerobot(self, version, episodes, names=None, codec=None, fps=50, edit=lambda index, columns: None):
        """With `codec`, a camera whose blue value is 100 times the episode's number; "png" is inline."""
        root, v3 = self.folder / "lerobot", version == "v3.0"
        key = "observation.images.cam_high"
        (root / "meta/episodes/chunk-000").mkdir(parents=True)
        (root / "data/chunk-000").mkdir(parents=True)
        tables, listed, clips = [], [], []
        for index, (states, actions) in enumerate(episodes):
            frames = len(states)
            columns = {
                "observation.state": list(states),
                "action": list(actions),
                "timestamp": np.arange(frames, dtype="f4") / fps,
                "episode_index": [index] * frames,
                "task_index": [index % 2] * frames,
            }
            listed.append({"episode_index": index, "length": frames, "data/chunk_index": 0, "data/file_index": 0})
            place = {"chunk_index": 0, "file_index": 0, "from_timestamp": sum(map(len, clips)) / fps}
            listed[-1] |= {f"videos/{key}/{name}": value for name, value in place.items()}
            clips.append([self.picture(frame, 100 * index % 256) for frame in range(frames)])
            if codec == "png":
                columns[key] = [{"bytes": cv2.imencode(".png", p[..., ::-1])[1].tobytes()} for p in clips[-1]]
            edit(index, columns)
            tables.append(pa.table(columns))
        tasks = ["stack the cups", "wipe the café table"]
        if v3:
            pq.write_table(pa.concat_tables(tables), root / "data/chunk-000/file-000.parquet", row_group_size=25)
            pq.write_table(pa.Table.from_pylist(listed), root / "meta/episodes/chunk-000/file-000.parquet")
            pq.write_table(pa.table({"task_index": [0, 1], "__index_level_0__": tasks}), root / "meta/tasks.parquet")
            template = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
            clips = [[picture for clip in clips for picture in clip]]
        else:
            for index, table in enumerate(tables):
                pq.write_table(table, root / f"data/chunk-000/episode_{index:06d}.parquet")
            rows = {
                "episodes": [{"episode_index": i, "length": len(table)} for i, table in enumerate(tables)],
                "tasks": [{"task_index": index, "task": task} for index, task in enumerate(tasks)],
            }
            for name, lines in rows.items():
                (root / f"meta/{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
            template = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
        for index, clip in enumerate(clips if codec not in (None, "png") else []):
            fields = {"chunk_index": 0, "file_index": 0, "episode_chunk": 0, "episode_index": index}
            _write_video(root / template.format(video_key=key, **fields), clip, codec, fps)
        features = {name: {"dtype": "float32", "names": names} for name in ("observation.state", "action")}
        features[key] = {"dtype": "image" if codec == "png" else "video"}
        info = {"codebase_version": version, "fps": fps, "features": features, "video_path": template}
        (root / "meta/info.json").write_text(json.dumps(info))
        return root

    def bag(self, name, messages, storage="SQLITE3"):
        """`messages` holds (topic, seconds, message)."""
        path, connections = self.folder / name, {}
        with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as bag:
            for topic, time, message in sorted(messages, key=lambda each: each[1]):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = bag.add_connection(topic, kind, typestore=typestore())
                bag.write(connections[topic], round((1.7e9 + time) * 1e9), typestore().serialize_cdr(message, kind))
        return path

    @staticmethod
    def message(kind, *fields, stamp=None):
        types = typestore().types
        if stamp is not None:
            time = types["builtin_interfaces/msg/Time"](*divmod(round(stamp * 1e9), 10**9))
            fields = (types["std_msgs/msg/Header"](time, ""), *fields)
        return types[kind.replace("/", "/msg/")](*fields)

    def joint_state(self, stamp, names, positions):
        empty = np.array([])
        return self.message("sensor_msgs/JointState", names, np.array(positions, float), empty, empty, stamp=stamp)

    def interbotix(self, states, actions, commands=True):
        """The messages of a 50 Hz teleoperation with Interbotix's grippers, leaders included."""
        names = [*ARM, "gripper", "left_finger", "right_finger"]
        for frame, (state, action) in enumerate(zip(states, actions, strict=True)):
            time = frame / 50
            for side, first in (("left", 0), ("right", 7)):
                arm, opening = f"/follower_{side}", state[first + 6]
                finger = 0.0440 + opening * (0.0579 - 0.0440)
                measured = [*state[first : first + 6], 0.6197 + opening**2 * 1.0017, finger, -finger]
                yield f"{arm}/joint_states", time, self.joint_state(time, names, measured)
                yield f"/leader_{side}/joint_states", time, self.joint_state(time, names, [0] * 9)
                if commands:
                    group = self.message("interbotix_xs_msgs/JointGroupCommand", "arm", action[first : first + 6])
                    motor = 0.6197 + action[first + 6] * 1.0017
                    single = self.message("interbotix_xs_msgs/JointSingleCommand", "gripper", motor)
                    yield f"{arm}/commands/joint_group", time + 0.003, group
                    yield f"{arm}/commands/joint_single", time + 0.004, single


def _write_video(*arguments):
    """As root, SVT-AV1 gives its calling thread real-time priority, which every later process would inherit."""
    before = os.sched_getscheduler(0)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_encode_video, *arguments).result()
    assert os.sched_getscheduler(0) == before


def _encode_video(path, pictures, codec, fps):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, options={"g": "8", "crf": "5"})
        stream.width = stream.height = 64
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


@pytest.fixture
def samples(tmp_path):
    return Samples(tmp_path)
