"""Worker processes for the tf.data service, and a whole service on one machine.

TensorFlow is imported late here: the process that only supervises workers never needs it.
"""

import contextlib
import importlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from augpipe.core import params
from augpipe.tfdata import loopback, py_func

if TYPE_CHECKING:
    import tensorflow as tf

_MOST_FAILED_STARTS = 3
_PROGRAM = "from augpipe.tfdata.service import serve; serve()"


class Worker:
    """A worker process that is started again, on the same port, whenever it dies.

    The service never gives up on a worker: an epoch cannot end until its address answers again.
    """

    def __init__(
        self, dispatcher: str, imports: Sequence[str], host: str, port: int, trusted: bool
    ) -> None:
        self.host, self.port = host, port
        self.deaths = 0
        self._settings = {
            "dispatcher": dispatcher,
            "imports": list(imports),
            "host": host,
            "trusted": trusted,
        }
        self._lock = threading.Lock()
        self._stopped = False
        self.process = self._spawn()
        self._keeper = threading.Thread(target=self._keep_alive, daemon=True)

    def wait_until_ready(self) -> None:
        if problem := self._report():
            raise ValueError(f"a worker could not start: {problem}")
        self._keeper.start()

    @property
    def alive(self) -> bool:
        """Whether it is running or being restarted."""
        return self._keeper.is_alive()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self.process.kill()
        if self.alive:
            self._keeper.join()
        self._reap()

    def _spawn(self) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-c",
                _PROGRAM,
                json.dumps(self._settings | {"port": self.port}),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # The same modules as here, and none of the trainer's GPU memory.
            env=os.environ
            | {
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                "CUDA_VISIBLE_DEVICES": "-1",
            },
            # Ctrl-C is for the parent, which may be a notebook that wants to go on.
            start_new_session=True,
        )

    def _report(self) -> str | None:
        """Wait for the process to serve, or give the reason why it does not."""
        assert self.process.stdout is not None
        line = self.process.stdout.readline().strip()
        if not line.isdigit():
            return line or f"it ended with status {self.process.wait()}."
        self.port = int(line)
        return None

    def _reap(self) -> int:
        status = self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            pipe.close()
        return status

    def _keep_alive(self) -> None:
        failures = 0
        while failures < _MOST_FAILED_STARTS:
            status = self._reap()
            with self._lock:
                if self._stopped:
                    return
                self.deaths += 1
                self._say(f"ended with status {status}. What it held is lost. Starting it again.")
                self.process = self._spawn()
            problem = self._report()
            failures = failures + 1 if problem else 0
        self._say(f"cannot start again, and epochs will not end without it: {problem}")

    def _say(self, news: str) -> None:
        print(f"augpipe: the worker at {self.host}:{self.port} {news}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def workers(
    dispatcher: str, processes: int, imports: Sequence[str], host: str, port: int, trusted: bool
) -> Iterator[list[Worker]]:
    """Workers that have all joined the dispatcher. With a `port`, they count up from it.

    Other machines can reach them only if the network is `trusted`.
    """
    with contextlib.ExitStack() as stack:
        started = []
        for number in range(processes):
            started.append(Worker(dispatcher, imports, host, port and port + number, trusted))
            stack.callback(started[-1].stop)
        for worker in started:
            worker.wait_until_ready()
        yield started


def serve() -> None:
    """A worker's main function. It reports one line, its port or an error, to its parent."""
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        server, port = _start(**json.loads(sys.argv[1]))
    except Exception as error:
        print(f"{type(error).__name__}:", *str(error).split(), file=report, flush=True)
        raise
    print(port, file=report, flush=True)
    server.join()


def _end_with_parent() -> None:
    """The pipe closes however the parent ends, SIGKILL included."""
    os.read(0, 1)
    os._exit(0)


def _start(
    dispatcher: str, imports: Sequence[str], host: str, port: int, trusted: bool
) -> tuple["tf.data.experimental.service.WorkerServer", int]:
    # A mistake shows at once, before the seconds that TensorFlow takes to load.
    _free_port(port)
    for module in imports:
        importlib.import_module(module)

    import tensorflow as tf

    from augpipe.tfdata import jobs

    _require_portable_ops()
    jobs.become_worker()
    _wait_for(dispatcher)
    config = tf.data.experimental.service.WorkerConfig(
        dispatcher, worker_address=f"{host}:%port%", port=_free_port(port)
    )
    make = partial(tf.data.experimental.service.WorkerServer, config)
    return make() if trusted else loopback.start(make, config.port), config.port


def _free_port(port: int) -> int:
    """`port`, or any for 0. gRPC would share one that another worker has, and say nothing."""
    with socket.create_server(("localhost", port)) as probe:
        return probe.getsockname()[1]


def _wait_for(dispatcher: str) -> None:
    """Wait for the dispatcher, and say so. TensorFlow would wait silently."""
    host, _, port = dispatcher.rpartition(":")
    told = False
    while True:
        try:
            return socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            if not told:
                print(f"augpipe: waiting for a dispatcher at {dispatcher} ({error}).", flush=True)
            told = True
            time.sleep(0.5)


def _require_portable_ops() -> None:
    from augpipe.tfdata import crossing

    if not crossing.PORTABLE:
        raise RuntimeError(
            "this version of TensorFlow cannot run augpipe's ops in another process. "
            "Upgrade augpipe, or use a TensorFlow that it was tested with."
        )


class Service:
    """A running tf.data service, as `local_service` gives it."""

    def __init__(self, address: str, started: Sequence[Worker]) -> None:
        self.address = address
        """The dispatcher's HOST:PORT, which more workers can join."""
        self._workers = started

    @property
    def pids(self) -> list[int]:
        """The process ids of the workers."""
        return [worker.process.pid for worker in self._workers]

    def distribute(self, **options: object) -> "Callable[[tf.data.Dataset], tf.data.Dataset]":
        """Return a function for `dataset.apply` that runs all earlier stages in the workers.

        Args:
            **options: Passed to `tf.data.experimental.service.distribute`. By default the workers
                divide the source's elements as they go, and nothing is compressed.
        """
        import tensorflow as tf

        service = tf.data.experimental.service
        defaults = {"processing_mode": service.ShardingPolicy.DYNAMIC, "compression": None}
        send = service.distribute(service=self.address, **defaults | options)

        # A pass over a service that is gone would wait for an hour, so each one starts with this.
        begin = py_func(out=tf.TensorSpec([], tf.int64))(lambda _: self._check())
        end = py_func(out=tf.TensorSpec([], tf.int64))(self._check_whole)
        as_written = tf.autograph.experimental.do_not_convert

        def apply(dataset: tf.data.Dataset) -> tf.data.Dataset:
            self._check()
            if tf.executing_eagerly():
                self._try_jobs(dataset)
            remote = send(dataset)
            nothing = remote.take(0)

            def one_pass(deaths: tf.Tensor) -> tf.data.Dataset:
                ending = tf.data.Dataset.from_tensors(deaths).map(end)
                return remote.concatenate(ending.flat_map(as_written(lambda _: nothing)))

            checked = tf.data.Dataset.range(1).map(begin).flat_map(as_written(one_pass))
            # `repeat` only says that there is no end, which `flat_map` has hidden.
            endless = remote.cardinality() == tf.data.INFINITE_CARDINALITY
            return checked.repeat() if endless else checked

        return apply

    def _try_jobs(self, dataset: "tf.data.Dataset") -> None:
        """Raise now what the workers would raise later, where `ignore_errors` may swallow it."""
        import tensorflow as tf

        from augpipe.tfdata import crossing, jobs

        @tf.autograph.experimental.do_not_convert
        def probe(text: tf.Tensor) -> tf.Tensor:
            return crossing.cross(jobs.PROBE, [text], [tf.bool], stateful=True)[0]

        if texts := sorted(filter(jobs.holds_users_code, crossing.jobs_in(dataset))):
            send = tf.data.experimental.service.distribute("parallel_epochs", self.address)
            answers = tf.data.Dataset.from_tensor_slices(texts).map(probe).batch(len(texts))
            next(iter(answers.apply(send)))

    def _check(self) -> int:
        """How often a worker has died so far."""
        if not all(worker.alive for worker in self._workers):
            raise ValueError(
                "local_service: its workers have stopped. Use the dataset inside the with block."
            )
        return sum(worker.deaths for worker in self._workers)

    def _check_whole(self, deaths: int) -> int:
        if self._check() > deaths:
            raise ValueError(
                "local_service: a worker died during this pass, so the elements that it held are "
                "missing. It is running again, and the next pass is complete. For training that "
                "goes on in spite of this, put repeat() before distribute()."
            )
        return deaths


@contextlib.contextmanager
def local_service(processes: int, imports: Sequence[str], trusted: bool) -> Iterator[Service]:
    try:
        processes = params.read_number(processes, 1, whole=True)
    except (TypeError, ValueError) as error:
        raise type(error)(f"local_service: processes {error}") from None
    if isinstance(imports, str) or not all(isinstance(name, str) for name in imports):
        raise TypeError(f"local_service: imports must be a list of module names, got {imports!r}.")
    if not isinstance(trusted, bool):
        raise TypeError(f"local_service: trusted_network must be True or False, got {trusted!r}.")
    if not trusted:
        loopback.require("local_service", "trusted_network=True")

    import tensorflow as tf

    _require_portable_ops()
    config = tf.data.experimental.service.DispatcherConfig(port=_free_port(0))
    make = partial(tf.data.experimental.service.DispatchServer, config)
    dispatcher = make() if trusted else loopback.start(make, config.port)
    address = dispatcher.target.partition("://")[2]
    try:
        with workers(address, processes, imports, "localhost", 0, trusted) as started:
            yield Service(address, started)
    finally:
        dispatcher.stop()
