"""Computes units on a Dask cluster. Workers write into the run's folder, so all must share it."""

import logging
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from gapsight.core.errors import InputError, one_line
from gapsight.core.sample import Sample
from gapsight.core.user_code import holding_code, import_file, imported_files, reload_edited
from gapsight.core.version import __version__
from gapsight.models import Model, ModelSpec, load_model
from gapsight.models.modes import plain_autograd
from gapsight.runner.context import RunContext
from gapsight.runner.devices import device_of_worker
from gapsight.runner.suite import Suite
from gapsight.runner.unit import Unit
from gapsight.runner.worker import OnProgress, Worker

if TYPE_CHECKING:
    from distributed import Client, Future

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
# Enough to keep a large cluster busy, while the client's memory stays the same for any data.
_UNITS_AHEAD = 2048


@dataclass(frozen=True)
class Setup:
    """What a worker needs to hold the same model as the run."""

    model: Model | ModelSpec
    weights: str | None
    first_sample: Sample
    probe_samples: tuple[Sample, ...]
    batch_size: int
    device: str
    threads: int | None = None


@contextmanager
def spread(
    suite: Suite, context: RunContext, *, device: str, workers: int | None, scheduler: str | None
) -> Iterator[None]:
    """Have the context's units computed on a cluster, if one is asked for."""
    if workers is None and scheduler is None:
        yield
        return
    if workers is not None and (scheduler is not None or workers < 1):
        raise InputError("Give either --workers, with 1 or more, or --scheduler.")
    setup = Setup(
        suite.model,
        context.weights,
        context.first_sample,
        context.probe_samples,
        context.batch_size,
        device,
    )
    with _connect(setup, workers, scheduler) as context.executor:
        yield


@contextmanager
def _connect(setup: Setup, workers: int | None, scheduler: str | None) -> Iterator["Cluster"]:
    """Start `workers` processes on loopback, or join the cluster at `scheduler`."""
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError('Workers need Dask. Install it: pip install "gapsight[dask]"') from None
    with ExitStack() as stack, warnings.catch_warnings():
        # A live model or data in memory has no other way to the workers.
        warnings.filterwarnings("ignore", "Sending large graph")
        address: Any = scheduler
        if workers is not None:
            address = stack.enter_context(
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host=_LOOPBACK,
                    dashboard_address=f"{_LOOPBACK}:0",
                    worker_dashboard_address=f"{_LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": False},
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
            )
            setup = replace(setup, threads=max(1, torch.get_num_threads() // workers))
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler} ({one_line(error)}). Start one with "
                "`dask scheduler`, or use --workers."
            ) from error
        yield Cluster(stack.enter_context(client), setup)


class Cluster:
    def __init__(self, client: "Client", setup: Setup) -> None:
        self._client = client
        self._setup = self._send(setup)

    def complete(self, units: Iterable[Unit], on_progress: OnProgress) -> Iterator[Unit]:
        ahead: deque[tuple[Unit, Future[None] | None]] = deque()
        work = None
        for unit in units:
            future = None
            if not unit.done:
                work = work or self._send((unit.job, unit.data, unit.dependencies))
                future = self._client.submit(
                    _compute,
                    self._setup,
                    work,
                    unit.rows,
                    unit.place,
                    key=f"unit-{uuid.uuid4().hex}",
                )
            ahead.append((unit, future))
            if len(ahead) > _UNITS_AHEAD:
                yield _awaited(*ahead.popleft())
        while ahead:
            yield _awaited(*ahead.popleft())

    def _send(self, value: object) -> "Future[_Payload]":
        import cloudpickle

        try:
            content = cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(
                f"The suite holds a live object that cannot be sent to workers ({one_line(error)})."
                " Name its code as file.py:name instead."
            ) from error
        # A task and not scattered data, so that Dask can make it again if its worker is lost.
        key = f"payload-{uuid.uuid4().hex}"
        return self._client.submit(_Payload, key, __version__, imported_files(), content, key=key)


def _awaited(unit: Unit, future: "Future[None] | None") -> Unit:
    from distributed import KilledWorker

    try:
        if future is not None:
            future.result()
    except KilledWorker as error:
        raise InputError(
            f"Workers died again and again on samples {unit.rows.start} to {unit.rows.stop - 1}, "
            "most likely for lack of memory. Lower --batch-size, and run the same command."
        ) from error
    if not unit.done:
        raise InputError(_not_shared(unit.place))
    return unit


def _not_shared(place: Path) -> str:
    return f"The workers do not share {place.parents[2]}. Choose an --out that all of them mount."


@dataclass(frozen=True)
class _Payload:
    """An object in transit. It may be of the user's classes, so their files are read first."""

    key: str
    version: str
    files: list[Path]
    content: bytes

    def open(self) -> Any:
        import cloudpickle

        if self.version != __version__:
            raise InputError(f"A worker has gapsight {__version__}. Install {self.version} there.")
        for file in filter(Path.is_file, self.files):
            import_file(file)
        return cloudpickle.loads(self.content)


class _Cached:
    """The one object of its kind that a worker's process keeps between tasks."""

    key: str | None = None
    value: Any = None


# A model holds hooks and modes while it works, so a worker's threads take turns.
_LOCK = threading.Lock()
_WORKER, _WORK, _GPU_LOCK = _Cached(), _Cached(), _Cached()


def _compute(setup: _Payload, work: _Payload, rows: range, place: Path) -> None:
    if not place.parent.is_dir():
        raise InputError(_not_shared(place))
    with _LOCK, plain_autograd():
        if _WORKER.key != setup.key:
            reload_edited()  # A cluster may outlive many runs.
            _WORKER.value, _WORKER.key = _start_worker(setup.open(), place.parents[1]), setup.key
        with holding_code({}):
            if _WORK.key != work.key:
                _WORK.value, _WORK.key = work.open(), work.key
            job, data, dependencies = _WORK.value
            unit = Unit(job, data, rows, place, dependencies)
            if not unit.done:  # A lost worker may have got that far.
                _WORKER.value.compute(unit)


def _start_worker(setup: Setup, store: Path) -> Worker:
    if setup.threads:
        torch.set_num_threads(setup.threads)
    model = load_model(setup.model)
    if _GPU_LOCK.value:
        _GPU_LOCK.value.release()
    device, _GPU_LOCK.value = device_of_worker(setup.device, model, store)
    if device.type == "cuda":
        torch.cuda.set_device(device)  # For code that says "cuda" and no number.
    model = model.on(device)
    model.inspect(setup.first_sample, lambda: setup.probe_samples)
    if model.weights_fingerprint() != setup.weights:
        raise InputError(
            f"A worker loaded other weights for {model.name}. Give every machine the same files."
        )
    return Worker(model, setup.first_sample, setup.batch_size)
