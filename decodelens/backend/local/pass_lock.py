"""The lock that a runner holds during a forward pass."""

import threading


class PassLock:
    """Raises where an ordinary lock would deadlock: when the thread that holds it asks again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: int | None = None

    def check_not_nested(self) -> None:
        if self._holder == threading.get_ident():
            raise RuntimeError(
                "An attention policy or a hook called the model during that model's forward pass. "
                "Prefill, step and read rows outside the policy, and pass it the results."
            )

    def __enter__(self) -> None:
        self.check_not_nested()
        self._lock.acquire()
        self._holder = threading.get_ident()

    def __exit__(self, *_: object) -> None:
        self._holder = None
        self._lock.release()
