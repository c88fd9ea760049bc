"""Finds the chunks in a recording by the query that they answer."""

from r2a_ros.control import names
from r2a_ros.control.fields import to_chunk
from r2a_ros.control.messages import Chunk, Source
from r2a_ros.demos.bags import Bag


def stamp_key(stamp: float) -> int:
    """Equal for a query's time and its answer's stamp. Stamps are sent in whole microseconds."""
    return round(stamp * 1e6)


def read_chunks(bag: Bag) -> dict[tuple[Source, int, int], Chunk]:
    """Every chunk, unchecked, by its source, episode and `stamp_key`."""
    sources = {topic: source for source, topic in names.CHUNKS.items()}
    chunks = (to_chunk(message, sources[topic]) for topic, _, message in bag.read(sources))
    return {(chunk.source, chunk.episode, stamp_key(chunk.stamp)): chunk for chunk in chunks}
