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
