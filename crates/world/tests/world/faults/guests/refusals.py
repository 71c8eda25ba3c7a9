"""Asks for what Linux has and Elsewhen lacks, and prints each error."""

import errno
import fcntl
import os
import socket
import struct
from collections.abc import Callable

UDP_SEGMENT = 103

udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0))
udp.connect(udp.getsockname())
requests: list[Callable[[], object]] = [
    lambda: udp.send(b"half", socket.MSG_MORE),
    lambda: udp.sendmsg([b"two"], [(socket.SOL_UDP, UDP_SEGMENT, struct.pack("H", 2))]),
    lambda: fcntl.fcntl(os.pipe()[1], fcntl.F_SETFL, os.O_DIRECT),
    lambda: os.sched_setscheduler(0, os.SCHED_RESET_ON_FORK, os.sched_param(0)),
]
for request in requests:
    try:
        request()
    except OSError as error:
        print(errno.errorcode[error.errno or 0])
