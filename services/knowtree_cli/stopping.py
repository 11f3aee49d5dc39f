"""Lets a command clear up when it is told to stop."""

import signal


def stop_as_on_ctrl_c() -> None:
    """From now on, a supervisor's stop or a closed terminal raises KeyboardInterrupt.

    By default they end the process at once, which leaves its temporary files behind.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks that a closed terminal be ignored.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
