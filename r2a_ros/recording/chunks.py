"""Finds the chunks in a recording by the query that they answer."""

from r2a_ros import topic_names
from r2a_ros.messages import Chunk, Source
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.fields import to_chunk


def stamp_key(stamp: float) -> int:
    """Equal for a query's time and its answer's stamp. Stamps are sent in whole microseconds."""
    return round(stamp * 1e6)


def read_chunks(bag: Bag) -> dict[tuple[Source, int, int], Chunk]:
    """Every chunk, unchecked, by its source, episode and `stamp_key`."""
    sources = {topic: source for source, topic in topic_names.CHUNKS.items()}
    chunks = (to_chunk(message, sources[topic]) for topic, _, message in bag.read(sources))
    return {(chunk.source, chunk.episode, stamp_key(chunk.stamp)): chunk for chunk in chunks}


def read_aligned_chunks(bag: Bag) -> dict[tuple[int, int], Chunk]:
    """Shadow mode's chunks for the aligned observations, by their episode and `stamp_key`."""
    chunks = (to_chunk(message, Source.POLICY) for _, _, message in bag.read([topic_names.ALIGNED_CHUNK]))
    return {(chunk.episode, stamp_key(chunk.stamp)): chunk for chunk in chunks}
