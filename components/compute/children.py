"""A child process must not outlive a stage that is interrupted or killed."""

import multiprocessing
import os
import signal
import threading


def end_with_parent() -> None:
    """For a process that `multiprocessing` has started."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()
