"""Bags are standard, and stay whole through crashes and full disks."""

import errno
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from r2a_ros.errors import ConfigError
from r2a_ros.recording import fault_recorder as black_box
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.fault_recorder import Entry, FaultRecorder
from r2a_ros.recording.versions import typestore
from r2a_ros.recording.writer import BagWriter

STRING = "std_msgs/msg/String"


def entry(text, time_s=1.0, topic="/words"):
    return Entry(
        topic, STRING, round(time_s * 1e9), bytes(typestore().serialize_cdr(typestore().types[STRING](text), STRING))
    )


def decoded(folder):
    """By the reference reader, with none of our code."""
    with (folder / "run_0.mcap").open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return [(each.channel.topic, each.decoded_message) for each in reader.iter_decoded_messages()]


def test_the_reference_reader_decodes_a_live_recording(recorded_run):
    messages = dict(decoded(recorded_run))
    assert messages["/r2a/status"].reason == "done"
    assert len(messages["/r2a/corrected_chunk"].actions) == 50 * 14
    assert messages["/r2a/observation"].compressed_images[0].data[:2] == b"\xff\xd8"
    assert "model_hash" in messages["/r2a/configuration"].data


@settings(max_examples=15)
@given(st.lists(st.lists(st.text(max_size=20), max_size=4), max_size=4))
def test_the_bag_is_whole_after_every_commit(tmp_path_factory, batches):
    folder = tmp_path_factory.mktemp("bag")
    writer, texts = BagWriter(folder), []
    for batch in [["first"], *batches]:
        for text in batch:
            texts.append(text)
            writer.add(*entry(text, len(texts)))
        writer.commit()
        assert [message.data for _, message in decoded(folder)] == texts
        assert [message.data for _, _, message in Bag(folder).read(["/words"])] == texts
    writer.close()
    assert [message.data for _, message in decoded(folder)] == texts


def test_a_full_disk_keeps_what_was_committed(tmp_path, monkeypatch):
    writer = BagWriter(tmp_path)
    writer.add(*entry("kept"))
    writer.commit()
    room, pwrite = (tmp_path / "run_0.mcap").stat().st_size + 10, os.pwrite

    def limited(file, data, offset):
        if offset >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(file, data[: room - offset], offset)

    monkeypatch.setattr(os, "pwrite", limited)
    writer.add(*entry("lost"))
    with pytest.raises(OSError, match="No space"):
        writer.commit()
    writer.close()
    assert [message.data for _, _, message in Bag(tmp_path).read(["/words"])] == ["kept"]


def test_a_bag_is_never_overwritten(recorded_run):
    with pytest.raises(ConfigError, match="never overwritten"):
        BagWriter(recorded_run)


def test_the_black_box_keeps_half_a_minute_and_ten_bags(tmp_path):
    (tmp_path / "fault_notes").mkdir()
    box = FaultRecorder(tmp_path)
    for second in range(100):
        box.add(entry(str(second), second))
    saved = [box.save("stale_image", [entry("settings", topic="/standing")]) for _ in range(12)]
    assert [message.data for _, message in decoded(saved[-1])] == ["settings", *map(str, range(68, 100))]
    assert set(tmp_path.iterdir()) == {tmp_path / "fault_notes", *saved[-black_box.MAX_BAGS :]}
