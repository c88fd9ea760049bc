"""One end of a slow cable between two namespaces: `cable.py FD ADDRESS DELAY_S`."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import time
from collections import deque

TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002

other_end, address, delay_s = int(sys.argv[1]), sys.argv[2], float(sys.argv[3])
tap = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", b"cable", TAP_WITHOUT_HEADER))
subprocess.run(f"ip address add {address}/24 dev cable && ip link set cable up", shell=True, check=True)
print("up", flush=True)
under_way = deque()
while True:
    wait_s = max(under_way[0][0] - time.monotonic(), 0) if under_way else None
    for ready in select.select([tap, other_end], [], [], wait_s)[0]:
        frame = os.read(ready, 2048)
        if ready == tap:
            os.write(other_end, frame)
        else:
            under_way.append((time.monotonic() + delay_s, frame))
    while under_way and under_way[0][0] <= time.monotonic():
        os.write(tap, under_way.popleft()[1])
