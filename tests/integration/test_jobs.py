"""Named jobs, with workers in real processes."""

import signal
import threading

import numpy as np
import pytest

import matrix_files as files
import shoal
from cluster import eventually
from support import cli, output_of, python, refused

CLUSTER = (2, 2)

# Adds 1 to every cell for each iteration. It stops after its first write if it is told to.
COUNTER = """
with shoal.attach(sys.argv[1], "count") as worker:
    for task in worker:
        task.write(np.full(worker.shape, len(task.range)), rows=range(worker.shape[0]))
        if sys.argv[2:]:
            print(task.number)
            sys.stdin.readline()
"""


def work(job, body):
    with shoal.attach(job.address, job.name) as worker:
        for task in worker:
            body(task)


def test_processes_fill_a_matrix_from_the_jobs_version(g, tmp_path):
    g.set_features(range(500), {"x": np.arange(500.0)})
    script = """
    with shoal.attach(sys.argv[1], "squares") as worker:
        for task in worker:
            x = worker.graph.get_features(task.range, ["x"])["x"]
            task.write(np.stack([x, x * x], 1), column=1)
    """
    with g.job("squares", 500, shape=(500, 3), memory="1Ki") as job:
        g.set_features(range(500), {"x": np.zeros(500)})
        with python(script, job.address) as a, python(script, job.address) as b:
            result = job.result()
            assert output_of(a) == output_of(b) == []
        expected = np.arange(500.0)[:, None] ** [0, 1, 2] * [0, 1, 1]
        np.testing.assert_array_equal(result, expected.astype(np.float32), strict=True)
        assert job.progress() == ("done", 500, 500, 0, 0)
        job.save(tmp_path / "out.bin")
        np.testing.assert_array_equal(files.read(tmp_path / "out.bin", "binary"), expected)
        job.store("y", ids=range(499, -1, -1))
        np.testing.assert_array_equal(g.get_features([499, 2], ["y"])["y"], expected[[0, 497]])
        with shoal.attach(job.address, "squares") as late:
            assert list(late) == []
            np.testing.assert_array_equal(late.rows([7, 0, 7]), expected[[7, 0, 7]])


def test_a_directory_is_an_address(tmp_path):
    with shoal.open(tmp_path / "g") as g, g.job("count", 9, shape=(1, 1), accumulate=True) as job:
        with shoal.open(tmp_path / "g", readonly=True) as other, refused("locked"):
            other.job("count", 1, shape=(1, 1))
        with python(COUNTER, f"{tmp_path}/./g/") as worker:
            assert job.result().tolist() == [[9]] and output_of(worker) == []


@pytest.mark.parametrize("memory", ["256Mi", "0"])
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_workers_task_counts_once(g, fate, memory):
    options = {"shape": (3, 2), "accumulate": True, "expiry": 1, "memory": memory, "tries": 50}
    with g.job("count", 100, **options) as job, python(COUNTER, job.address, "stop") as victim:
        assert victim.stdout.readline() == "0\n"
        victim.send_signal(fate)
        with python(COUNTER, job.address) as other:
            assert output_of(other) == []
        if fate == signal.SIGSTOP:
            victim.send_signal(signal.SIGCONT)
            assert output_of(victim) == []
        assert job.result().tolist() == [[100, 100]] * 3
        assert job.progress().retries >= 1


@pytest.mark.parametrize(
    ("loop", "options", "expected"),
    [
        (3, {"partitioner": "naive"}, [[0], [1], [2]]),
        (range(10, 0, -3), {"partitioner": "fixed", "task_size": 3}, [[1, 4, 7], [10]]),
        (range(-2, 3), {"partitioner": "static", "workers": 2}, [[-2, -1, 0], [1, 2]]),
        (6, {"workers": 1, "task_size": (None, 2)}, [[0, 1], [2, 3], [4], [5]]),
        (0, {}, []),
    ],
)
def test_tasks(g, loop, options, expected):
    with g.job("tasks", loop, shape=(1, 1), **options) as job:
        ranges = []
        work(job, lambda task: ranges.append(list(task.range)))
        assert ranges == expected and job.result().tolist() == [[0]]


def test_conflicts(g):
    def body(task):
        task.write_cells([1], [2], [[5, 9, 7][task.number]])

    for rule, value in {"first": 5, "last": 7, "min": 5, "max": 9}.items():
        with g.job(rule, 3, shape=(2, 3), partitioner="naive", on_conflict=rule) as job:
            work(job, body)
            assert job.result()[1, 2] == value
    with g.job("strict", 3, shape=(2, 3), partitioner="naive") as job:
        work(job, body)
        with refused("conflict", "row 2, column 3", "task 0 (process", "task 1 (process"):
            job.result()


def test_a_huge_sparse_result(g, tmp_path):
    side = 10**9
    with g.job("sparse", 2, shape=(side, side), dtype="float64", partitioner="naive") as job:
        work(job, lambda task: task.write_cells([side - 1], [task.number], [0.1]))
        job.save(tmp_path / "out.ijv")
        assert (tmp_path / "out.ijv").read_text() == f"{side} 1 0.1\n{side} 2 0.1\n"
        with refused("limit_exceeded"):
            job.result()


def test_a_task_that_keeps_failing_fails_the_job(g):
    with g.job("bad", 1, shape=(1, 1), tries=2) as job:
        with shoal.attach(job.address, "bad") as worker:
            next(iter(worker)).write([5])  # Leaving is no failure, and counts for nothing.
        for _ in range(2):
            assert job.progress().state == "running"
            with pytest.raises(ZeroDivisionError):
                work(job, lambda task: 1 / 0)
        with refused("task_failed", "try 2 of 2", "ZeroDivisionError"):
            job.wait()


def test_cancel(g):
    with g.job("doomed", 5, shape=(5, 1)) as job:
        with refused("job_cancelled"):
            work(job, lambda task: job.cancel())
        with refused("job_cancelled"):
            job.result()


def test_mistakes_are_named(g):
    for code, mention, options in [
        ("invalid_argument", "at least 1", {"partitioner": "fixed", "task_size": 0}),
        ("invalid_argument", "naive, fixed", {"partitioner": "random"}),
        ("invalid_argument", "float32 or float64", {"dtype": "int32"}),
        ("invalid_argument", "accumulating", {"accumulate": True, "on_conflict": "max"}),
        ("invalid_argument", "vcores", {"resources": {"vcores": -1}}),
    ]:
        with refused(code, mention):
            g.job("j", 1, shape=(1, 1), **options)
    with g.job("j", 1, shape=(2, 2)) as job:
        with refused("locked", '"j"'):
            g.job("j", 1, shape=(1, 1))
        with refused("unknown_job", "other"):
            shoal.attach(job.address, "other", timeout=0.3)
        with shoal.attach(job.address, "j") as worker:
            for task in worker:
                for mention, arguments in (("row 2", {"rows": [2]}), ("column 2", {"column": 1})):
                    with refused("invalid_argument", mention):
                        task.write([[1, 1]], **arguments)
                with refused("invalid_argument", "no result yet"):
                    worker.rows([0])
                task.write([[1, 2]])
            with refused("invalid_argument", "has ended"):
                task.write([[3, 3]])
        assert job.result().tolist() == [[1, 2], [0, 0]]


def test_waiting_with_no_workers_times_out():
    with shoal.open(timeout=0.3) as g, g.job("idle", 1, shape=(1, 1)) as job:
        assert job.progress().state == "running"
        with refused("timeout", "No worker"):
            job.wait()


def test_tasks_run_under_leases(file):
    config = file("[resources]\nlicence = 2\n", "shoal.toml")
    with shoal.open(config=config) as g:
        with (
            g.job("greedy", 1, shape=(1, 1), resources={"licence": 3}) as job,
            refused("insufficient_resources", "licence=3", "licence=2"),
        ):
            work(job, lambda task: None)
        inside, go = [], threading.Event()
        with g.job("two", 3, shape=(1, 1), partitioner="naive", resources="licence=1") as job:
            arguments = job, lambda task: (inside.append(task.number), go.wait())
            threads = [threading.Thread(target=work, args=arguments) for _ in range(3)]
            for thread in threads:
                thread.start()
            eventually(lambda: len(inside) >= 2 and job.progress().running == 3)
            waited = len(inside)
            go.set()
            job.wait()
            for thread in threads:
                thread.join()
        assert (waited, len(inside)) == (2, 3)


def test_a_worker_that_gets_no_lease_hands_its_task_back(g):
    with g.job("greedy", 1, shape=(1, 1), resources={"vcores": 9999}, tries=1) as job:
        worker = shoal.attach(job.address, "greedy")
        with refused("insufficient_resources"):
            list(worker)
        with refused("task_failed", "vcores=9999"):
            job.wait()


def test_storing_brings_no_removed_node_back(g):
    g.add_nodes([1, 2])
    with g.job("late", 1, shape=(2, 1)) as job:
        work(job, lambda task: g.remove_nodes([2]))
        with refused("unknown_node", "Nothing was stored"):
            job.store("y", ids=[1, 2])
    assert g.nodes().tolist() == [1]


def test_a_forked_child_does_not_keep_a_name():
    script = """
    import os
    g = shoal.open()
    job = g.job("j", 1, shape=(1, 1))
    started, tell = os.pipe()
    if os.fork() == 0:
        os.write(tell, b"!")
        os.read(0, 1)
        os._exit(0)
    os.read(started, 1)
    job.close()
    print(g.job("j", 1, shape=(1, 1)).name)
    """
    with python(script) as process:
        assert process.stdout.readline() == "j\n"


def test_an_exit_closes_jobs_and_leases(start):
    address = start(1).address
    script = """
    g = shoal.open(sys.argv[1])
    kept = g.job("j", 1, shape=(1, 1)), g.lease({"vcores": 1}, expiry=3600)
    """
    for _ in range(2):
        with python(script, address) as process:
            assert output_of(process) == []
    assert "Nothing is held" in cli("resources", address).stdout
