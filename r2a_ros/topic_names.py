"""The topics that both the live nodes and the readers of their recordings need."""

from r2a_ros.messages import Source

CONFIGURATION = "/r2a/configuration"
CONTROL = "/r2a/control"
OBSERVATION = "/r2a/observation"
ALIGNED_CHUNK = "/r2a/aligned_chunk"
REPORTS = {source: f"/r2a/stage/{source.value}" for source in Source}
RETRIEVAL = "/r2a/retrieval"
CHUNKS = {
    Source.POLICY: "/r2a/policy_chunk",
    Source.RETRIEVER: "/r2a/corrected_chunk",
    Source.RECTIFIER: "/r2a/path",
}


def projection(camera: str) -> str:
    """Carries a CameraInfo whose `p` takes points of the world frame to that camera's pixels."""
    return f"/r2a/projection/{camera}"
