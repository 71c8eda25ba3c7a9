"""Asks for what Linux has and Elsewhen lacks, and prints each error."""

import errno
import fcntl
import os
import socket
import struct
from collections.abc import Callable

SO_TXTIME = 61

udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0))
udp.connect(udp.getsockname())
requests: list[Callable[[], object]] = [
    lambda: socket.socket().send(b"urgent", socket.MSG_OOB),
    lambda: udp.sendmsg([b"later"], [(socket.SOL_SOCKET, SO_TXTIME, struct.pack("Q", 2))]),
    lambda: fcntl.fcntl(os.pipe()[1], fcntl.F_SETFL, os.O_DIRECT),
    lambda: os.sched_setscheduler(0, os.SCHED_RESET_ON_FORK, os.sched_param(0)),
]
for request in requests:
    try:
        request()
    except OSError as error:
        print(errno.errorcode[error.errno or 0])
