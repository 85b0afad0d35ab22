"""Signals, exits and forks, in real processes."""

import os
import signal

import pytest

import shoal
from support import PATIENCE_S, UNDER_ASAN, output_of, python

GRAPH = """
        g = shoal.open(threads=2)
        g.add_edges(*np.random.default_rng(0).integers(20_000, size=(2, 400_000)))
        g.set_features(range(20_000), {"x": np.ones((20_000, 64), np.float32)})
"""

# One weight holds nearly all the mass, so that each draw scans a million edges: hours of work.
ENDLESS = """
        import os, signal, threading
        g = shoal.open(threads=2)
        weight = np.where(np.arange(10**6), 1e-30, 1e30)
        g.add_edges(range(10**6), np.zeros(10**6, int), weight=weight)
        seeds = np.zeros(10**6, int)
"""


@pytest.mark.parametrize(
    "call",
    [
        "g.sample(seeds, [5], weighted=True)",
        "g.sample_neighbors(seeds, 5, weighted=True)",
        "next(iter(g.loader(seeds, [5], batch_size=10**6, weighted=True)))",
    ],
)
def test_ctrl_c_interrupts_a_read_and_frees_the_engine(call):
    script = f"""{ENDLESS}
        for _ in range(3):
            # The timer's thread can run only because the call releases the GIL.
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                {call}
            except KeyboardInterrupt:
                print("interrupted")
        print(len(g.sample([0], [5]).n_id) > 1)
    """
    with python(script) as process:
        assert output_of(process) == ["interrupted"] * 3 + ["True"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_load_that_is_stopped_changes_nothing(tmp_path, stop):
    os.mkfifo(tmp_path / "edges")
    script = """
        g = shoal.open(sys.argv[1])
        g.add_edges([1], [2])
        try:
            g.load_edges(sys.argv[2])
        except KeyboardInterrupt:
            sys.exit(g.info()["version"] + 40)
    """
    with (
        python(script, tmp_path / "g", tmp_path / "edges") as process,
        open(tmp_path / "edges", "w") as pipe,
    ):
        print("3 4\n" * 10**6, file=pipe, flush=True)
        process.send_signal(stop)
        assert process.wait(PATIENCE_S) == (41 if stop == signal.SIGINT else -stop)
    with shoal.open(tmp_path / "g") as graph:
        assert (graph.info()["version"], graph.info()["edges"]) == (1, 1)


def test_a_graph_may_be_dropped_by_another_thread_than_those_that_used_it():
    script = """
        import threading
        held = [shoal.open()]
        held[0].add_nodes([1])
        list(held[0].loader([1], [1]))
        dropper = threading.Thread(target=held.clear)
        dropper.start()
        dropper.join()
    """
    with python(script) as process:
        assert output_of(process) == []


def test_closing_ends_another_threads_call():
    script = f"""{ENDLESS}
        threading.Timer(0.2, g.close).start()
        try:
            g.sample(seeds, [5], weighted=True)
        except shoal.Error as error:
            print(error.code)
    """
    with python(script) as process:
        assert output_of(process) == ["closed"]


@pytest.mark.parametrize(
    "script",
    [
        f"""{GRAPH}
        epoch = iter(g.loader(range(20_000), [10, 10], batch_size=64, features=["x"]))
        batch = next(epoch)
        """,
        f"""{ENDLESS}
        epoch = iter(g.loader(seeds, [5], batch_size=10**5, weighted=True))
        """,
        f"""{GRAPH}
        import contextlib, threading
        started = threading.Event()
        def consume():
            with contextlib.suppress(shoal.Error):
                while True:
                    for batch in g.loader(range(20_000), [10, 10], batch_size=64):
                        started.set()
        threading.Thread(target=consume, daemon=True).start()
        started.wait()
        """,
    ],
    ids=["half consumed", "still working", "daemon thread"],
)
def test_python_exits_cleanly_with_a_loader_running(script):
    with python(script) as process:
        assert output_of(process) == []


def test_a_forked_child_is_told_why_and_can_open_the_directory(tmp_path):
    script = """
        import os
        g = shoal.open(sys.argv[1])
        g.add_edges([1, 2], [0, 0])
        epoch = iter(g.loader([0] * 100, [1], batch_size=1))
        next(epoch)
        for _ in range(2):
            if child := os.fork():
                print(os.waitpid(child, 0)[1])
                continue
            for call in (lambda: g.sample([0], [2]), lambda: next(epoch), lambda: g.add_nodes([5])):
                try:
                    call()
                except shoal.Error as error:
                    print(error.code)
            print(len(shoal.open(sys.argv[1], readonly=True).sample([0], [2]).n_id))
            sys.exit()
        print(len(list(epoch)), g.add_nodes([5]))
    """
    with python(script, tmp_path) as process:
        assert output_of(process) == ["forked", "forked", "forked", "3", "0"] * 2 + ["99", "2"]


def test_memory_and_threads_stay_flat():
    script = f"""{GRAPH}
        import os
        loader = g.loader(range(4000), [10, 10], batch_size=200, features=["x"], shuffle=True)
        for epoch in range(21):
            for batch in loader:
                pass
            next(iter(loader))
            shoal.open().close()
            if epoch in (5, 20):
                print(open("/proc/self/statm").read().split()[1])
                print(len(os.listdir("/proc/self/task")))
    """
    with python(script) as process:
        pages, threads, pages_later, threads_later = map(int, output_of(process))
    # One epoch's batches add up to 75 MiB.
    assert UNDER_ASAN or (pages_later - pages) * os.sysconf("SC_PAGE_SIZE") < 40 * 2**20
    assert threads_later <= threads + 4


def test_importing_shoal_leaves_torch_alone():
    with python("print('torch' in sys.modules)") as process:
        assert output_of(process) == ["False"]
