"""Runs tasks as if at once, but in an order that the test chooses."""

import threading


class Interleaver:
    def __init__(self, switches):
        """`switches` says, at each pause, whether another task goes on instead."""
        self._switches = iter(switches)
        self._waiting = []
        self._errors = []

    def run(self, *tasks):
        gates = [threading.Semaphore(0) for _ in tasks]
        threads = [
            threading.Thread(target=self._take_part, args=pair, daemon=True)
            for pair in zip(gates, tasks, strict=True)
        ]
        self._waiting = gates[1:]
        for thread in threads:
            thread.start()
        gates[0].release()
        for thread in threads:
            thread.join(timeout=60)
            assert not thread.is_alive(), "a task paused while it held a lock"
        if self._errors:
            raise self._errors[0]

    def pause(self):
        if self._waiting and next(self._switches, False):
            gate = threading.Semaphore(0)
            self._waiting.append(gate)
            self._waiting.pop(0).release()
            gate.acquire()

    def _take_part(self, gate, task):
        gate.acquire()
        try:
            task()
        except BaseException as error:
            self._errors.append(error)
        if self._waiting:
            self._waiting.pop(0).release()
