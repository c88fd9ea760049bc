"""Measures what `r2a serve` adds to a policy call: a loopback round trip to a policy that takes no time.

Client and server share this process, so the CPU time is that of both. The large case has ten times the
demonstrations and chunks ten times as long. `correct` alone, on the same chunks, stands beside each.
"""

import contextlib
import threading
import time

import numpy as np
from correction import grown, milliseconds

from r2a_ros.config import share_path
from r2a_ros.method.components import Components
from r2a_ros.method.corrector import Corrector
from r2a_ros.method.store.folder import read_model
from r2a_ros.parameters import PolicySettings
from r2a_ros.policies.conventions import load_conventions
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator
from r2a_ros.serving.gr00t_server import Gr00tServer
from r2a_ros.serving.openpi_server import OpenpiServer
from r2a_ros.serving.proxy import Proxy
from r2a_ros.serving.session import SessionSettings

CALLS, STEPS = 200, 25


class Sway:
    length = 50

    def infer(self, observation):
        return observation.state + np.random.default_rng().normal(0, 0.002, (self.length, 14))


def measure(corrector):
    robot, instruction = corrector.robot, corrector.instructions[0]
    corrector.reset(instruction)
    corrector.observe(start := corrector.starts[0])
    chunks = (Sway().infer(Observation(start, {}, instruction)) for _ in range(CALLS))
    alone = np.median([milliseconds(corrector.correct, chunk) for chunk in chunks])
    print(
        f"{len(corrector.components.retrieval.graph):,} nodes and {Sway.length} steps: `correct` takes {alone:.1f} ms"
    )
    for protocol, kind, size in (("openpi", OpenpiServer, (224, 224)), ("gr00t", Gr00tServer, (480, 640))):
        translator = Translator(robot, load_conventions(protocol, robot))
        settings = SessionSettings(STEPS, policy=PolicySettings(align=False))
        server = kind(
            Proxy(load_policy("python:__main__:Sway", robot), corrector.components, translator, settings),
            "127.0.0.1",
            0,
        )
        threading.Thread(target=server.run, daemon=True).start()
        images = dict.fromkeys(robot.cameras, np.full((*size, 3), 99, np.uint8))
        state, seconds = corrector.starts[0], []
        with contextlib.closing(load_policy(f"{protocol}://127.0.0.1:{server.port}", robot)) as client:
            for _ in range(CALLS):
                before = np.array([time.perf_counter(), time.process_time()])
                state = client.infer(Observation(state, images, instruction))[STEPS - 1, :14]
                seconds.append([time.perf_counter(), time.process_time()] - before)
        server.stop()
        wall, cpu = np.median(seconds, axis=0) * 1000
        print(f"  {protocol}, {len(images)} images of {size}: median {wall:.1f} ms, of which {cpu:.1f} ms CPU")


def main():
    model = read_model(share_path("models", "aloha_sim"))[1]
    usual = Corrector(Components(model))
    measure(usual)
    Sway.length *= 10
    measure(Corrector(Components(grown(model, 10 * len(usual.components.retrieval.graph), np.random.default_rng(0)))))


if __name__ == "__main__":
    main()
