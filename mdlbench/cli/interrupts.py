"""Ctrl-C stops the command at once, even inside compiled code, where Python could not raise `KeyboardInterrupt`."""

import os
import signal
import socket
import sys
from threading import Semaphore, Thread
from types import FrameType
from typing import NoReturn

MESSAGE = "Interrupted. Run the command again: a sweep or a streamed fit goes on from what it stored."
STATUS = 130
_STOPPING = (signal.SIGINT, signal.SIGTERM)  # the second as the first, so that the workers stop too
_GRACE_SECONDS = 0.5  # for Python to notice the signal, after which it tidies up at its own pace


def end_now() -> NoReturn:
    """An ordinary exit would wait for any compiled code that still runs."""
    sys.stdout.flush()
    os._exit(STATUS)


def stop_on_signals() -> None:
    """For the main thread of a process of its own. Files are replaced whole, so an abrupt end damages none."""
    noticed = Semaphore(0)

    def interrupt(number: int, frame: FrameType | None) -> None:
        noticed.release()
        raise KeyboardInterrupt

    def watch(receiver: socket.socket, sender: socket.socket) -> None:
        """It never returns, or the sockets would close while Python still writes to one."""
        while True:
            if receiver.recv(1)[0] in _STOPPING and not noticed.acquire(timeout=_GRACE_SECONDS):
                print(f"\n{MESSAGE}", file=sys.__stderr__, flush=True)
                end_now()

    # Python writes each signal's number to this socket at once, whatever the main thread is doing.
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is for a shell's background job
            signal.signal(number, interrupt)
    Thread(target=watch, args=(receiver, sender), daemon=True).start()
