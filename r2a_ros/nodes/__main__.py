"""`python -m r2a_ros.nodes NAME_node`: a node that a signal ends quietly, even in the seconds that its imports take."""

import importlib
import os
import signal
import sys

from r2a_ros.launcher.process import STOP_SIGNALS

for number in STOP_SIGNALS:
    signal.signal(number, lambda *_: os._exit(0))
name = sys.argv.pop(1).removesuffix("_node")
importlib.import_module("r2a_ros.nodes.bridge.node" if name == "bridge" else f"r2a_ros.nodes.{name}").main()
