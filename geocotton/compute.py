"""One Dask task graph, run on threads, local processes or a cluster."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import dask.config
import dask.system
import dask.threaded
import numpy as np
from dask.callbacks import Callback, normalize_callback

from geocotton.errors import GeocottonError
from geocotton.progress import advance
from geocotton.settings import ComputeSettings
from geocotton.workers import wait_for_a_worker, watching_workers

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 16
"""Past this, threads only wait for the interpreter and hold memory; use processes."""
THREADS = min(dask.system.CPU_COUNT, MAX_THREADS)
_LARGEST_KEPT_BYTES = 31 << 20
_LOCAL_WORKERS = {
    # Dask's own value has glibc hand back each picture's memory at once: see ``_keep_freed_memory``.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Compute:
    """Runs tasks on a ``distributed.Client``, or on this process's threads without one."""

    client: Any = None

    def each(
        self,
        step: str,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        receive: Callable[[int, Result], None],
    ) -> None:
        """Call ``receive(i, task(shared, items[i]))`` here as tasks end. The first failure stops all.

        Items are taken in order, so that neighbours in a picture run close in time. On a cluster,
        ``shared`` travels to each worker once, and again if a worker is lost.
        """
        name = f"{task.__name__.strip('_')}-{uuid.uuid4().hex}"
        keys = [(name, index) for index in range(len(items))]
        # Partials hide the arguments from Dask, which would search them for keys.
        calls = {key: partial(_call, task, item) for key, item in zip(keys, items, strict=True)}
        done = 0

        def finished(key: Any, parcel: list[Result], *_state: Any) -> None:
            nonlocal done
            receive(key[1], parcel.pop())  # emptied, because the scheduler keeps what a task returns
            done += 1
            advance(step, done, len(items))

        if not items:
            return
        advance(step, 0, len(items))
        if self.client is None:
            graph: dict[Any, Any] = {key: (partial(call, shared),) for key, call in calls.items()}
            # Passed, not entered: an entered callback is global, and another thread's graph would take it.
            callback = normalize_callback(Callback(start_state=_first_on_top, posttask=finished))
            with ThreadPoolExecutor(THREADS) as pool:
                dask.threaded.get(graph, keys, pool=pool, callbacks=[callback])
        else:
            job = self.client.submit(partial(_itself, shared), key=f"job-{name}")
            futures = [
                self.client.submit(call, job, key=key, priority=-key[1]) for key, call in calls.items()
            ]
            self._gather(futures, finished)

    def map(
        self, step: str, task: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> list[Result]:
        """Like ``each``, but returns the results in the order of ``items``."""
        results: dict[int, Result] = {}
        self.each(step, task, shared, items, results.__setitem__)
        return [results[index] for index in range(len(items))]

    def everywhere(self, task: Callable[[], Result]) -> list[Result]:
        """Call ``task`` once on each worker."""
        if self.client is None:
            return [task()]
        wait_for_a_worker(self.client)
        futures = [
            self.client.submit(_portably, task, workers=[worker], allow_other_workers=True, pure=False)
            for worker in self.client.nthreads()
        ]
        with watching_workers(self.client, futures):
            return self.client.gather(futures)

    def _gather(self, futures: list, finished: Callable[[Any, Any], None]) -> None:
        import distributed

        try:
            with watching_workers(self.client, futures):
                for future in distributed.as_completed(futures, loop=self.client.loop):
                    finished(future.key, future.result())
                    future.release()
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise GeocottonError(
                f"The cluster lost a task ({error}). Check the workers' memory and logs, then run "
                "again: finished blocks are kept."
            ) from error
        finally:
            for future in futures:
                future.release()


def _first_on_top(_graph: Any, state: dict[str, Any]) -> None:
    """Dask takes tasks from the end of its ``ready`` list, whose own order is all but random."""
    state["ready"].sort(reverse=True)


def _itself(value: Shared) -> Shared:
    return value


def _call(task: Callable[[Shared, Item], Result], item: Item, shared: Shared) -> list[Result]:
    _keep_freed_memory()
    return [_portably(partial(task, shared, item))]


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed one large block, it keeps blocks up to that size for reuse: see mallopt(3).

    Otherwise each task's pictures come fresh from the system, which takes a sixth of a survey's time.
    """
    np.empty(_LARGEST_KEPT_BYTES, np.uint8)


def _portably(task: Callable[[], Result]) -> Result:
    """Our error must reach the client as ours, and GDAL's errors behind it cannot be pickled."""
    try:
        return task()
    except GeocottonError as error:
        message = str(error)
    raise GeocottonError(message)


@contextmanager
def computing(settings: ComputeSettings) -> Iterator[Compute]:
    """Start or join what the settings ask for. TLS comes from Dask's own configuration."""
    if settings.workers is None and settings.scheduler is None:
        yield Compute()
        return
    if settings.workers and settings.scheduler:
        raise GeocottonError("--workers and --scheduler cannot be combined. Give one of them.")
    import distributed

    with ExitStack() as stack:
        # The graph holds the model, so it is large on purpose.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}))
        if settings.scheduler:
            client = stack.enter_context(connect(str(settings.scheduler)))
            wait_for_a_worker(client)
        else:
            stack.enter_context(dask.config.set(_LOCAL_WORKERS))
            cluster = distributed.LocalCluster(
                n_workers=settings.workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                # Dask serves health checks on every interface unless told otherwise.
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                worker_dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
                memory_limit=None,
            )
            client = stack.enter_context(
                distributed.Client(stack.enter_context(cluster), set_as_default=False)
            )
        yield Compute(client)


def connect(scheduler: str) -> Any:
    """A ``distributed.Client`` for an address or a scheduler file."""
    import distributed

    if scheduler.endswith(".json") and not Path(scheduler).is_file():
        raise GeocottonError(f"Scheduler file {scheduler} does not exist. Start the scheduler first.")
    where = {"scheduler_file" if scheduler.endswith(".json") else "address": scheduler}
    try:
        return distributed.Client(**where, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise GeocottonError(
            f"Cannot reach the Dask scheduler {scheduler} ({error}). Check the address and, for "
            "tls://, the certificates in your Dask configuration."
        ) from error
