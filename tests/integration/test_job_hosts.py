"""Named jobs whose servers restart, die or fall behind."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shoal
from cluster import eventually
from support import refused

TASKS = 12
COUNTING = {"shape": (TASKS, 2), "partitioner": "naive", "accumulate": True}
EXPECTED = [[1, task] for task in range(TASKS)]


def count(job, between=lambda done: None):
    """Returns the tasks that it ran. `between` comes in the middle of each one's writes."""
    ran = []
    with shoal.attach(job.address, job.name) as worker:
        for task in worker:
            task.write([1])
            between(len(ran))
            task.write([task.number], column=1)
            ran.append(task.number)
    return ran


def at(**faults):
    return lambda done: faults.get(f"task{done}", lambda: None)()


def restart(cluster, *ranks, how=signal.SIGKILL):
    for rank in ranks:
        cluster.kill(rank, how)
    cluster.start(*ranks)


def journals(cluster):
    return sorted(cluster.directory.glob("*/*.job"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_and_its_result_outlive_restarts(start, how):
    cluster = start(2)
    with shoal.open(cluster.address) as g, g.job("count", TASKS, **COUNTING) as job:
        assert count(job, at(task5=lambda: restart(cluster, 0, 1, how=how))) == [*range(TASKS)]
        assert job.result().tolist() == EXPECTED
        restart(cluster, 0, how=how)
        with shoal.attach(job.address, "count") as late:
            assert late.rows([3]).tolist() == [[1, 3]]
        with refused("locked"):
            g.job("count", 1, shape=(1, 1))
        job.store("y")
        assert g.get_features(range(TASKS), ["y"])["y"].tolist() == EXPECTED
    eventually(lambda: not journals(cluster))


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_replica_takes_a_job_over(start, fault):
    cluster = start(3, 2)
    with shoal.open(cluster.address, timeout=9) as g:
        with g.job("count", TASKS, expiry=30, **COUNTING) as job:
            assert count(job, at(task5=lambda: getattr(cluster, fault)(0))) == [*range(TASKS)]
            if fault == "pause":
                cluster.resume(0)
            assert job.result().tolist() == EXPECTED
        with g.job("count", TASKS, **COUNTING) as job:
            count(job)
            assert job.result().tolist() == EXPECTED


def test_a_job_outlives_the_leader_on_etcd(join):
    cluster = join(3)
    with shoal.open(cluster.address) as g, g.job("count", TASKS, **COUNTING) as job:
        count(job, at(task5=lambda: cluster.kill(cluster.leader())))
        assert job.result().tolist() == EXPECTED
        job.store("y")
        assert g.get_features(range(TASKS), ["y"])["y"].tolist() == EXPECTED


def test_a_task_whose_first_write_was_lost_runs_again(start):
    def lose_the_last_write():
        cluster.kill(0)
        [journal] = journals(cluster)
        journal.write_bytes(journal.read_bytes()[:-5])
        cluster.start(0)

    cluster = start(1)
    with shoal.open(cluster.address) as g, g.job("count", TASKS, **COUNTING) as job:
        assert count(job, at(task5=lose_the_last_write)).count(5) == 2
        assert job.result().tolist() == EXPECTED and job.progress().retries == 0
        assert "torn or damaged" in cluster.log(0)


def test_damage_anywhere_in_a_journal_gives_no_wrong_result(start):
    cluster, rng = start(1), np.random.default_rng(0)
    with (
        shoal.open(cluster.address) as g,
        g.job("count", TASKS, expiry=0.5, tries=99, **COUNTING) as job,
    ):
        for _ in range(4):
            count(job)
            cluster.kill(0)
            [journal] = journals(cluster)
            content = bytearray(journal.read_bytes())
            content[rng.integers(1000, len(content))] ^= 4
            journal.write_bytes(content)
            cluster.start(0)
            assert job.progress().done < TASKS
        count(job)
        assert job.result().tolist() == EXPECTED


def test_hosts_fail_in_turn_under_several_workers(start):
    cluster, tasks = start(3, 2), 100
    with (
        shoal.open(cluster.address) as g,
        g.job("count", tasks, **COUNTING | {"shape": (tasks, 2)}, tries=99) as job,
        ThreadPoolExecutor() as pool,
    ):
        victims = itertools.cycle([0, 1, 1, 0, 0])

        def fail_one(done):
            if done % 3 == 2:
                restart(cluster, next(victims))
                cluster.ready()

        def slowly(done):
            cluster.states()

        workers = [pool.submit(count, job, between) for between in (fail_one, slowly, slowly)]
        for worker in workers:
            worker.result()
        count(job)  # A host that was behind may have lost the last tasks.
        assert job.result().tolist() == [[1, task] for task in range(tasks)]


def test_a_job_that_was_closed_while_its_server_was_down_stays_closed(start):
    cluster = start(2, 2)
    with shoal.open(cluster.address) as g:
        with g.job("count", 1, shape=(1, 1)):
            cluster.kill(0)
        cluster.start(0)
        cluster.ready()
        with refused("unknown_job"):
            shoal.attach(cluster.address, "count", timeout=0.5)
        with g.job("count", TASKS, **COUNTING) as job:
            assert count(job) == [*range(TASKS)]


def test_a_failure_is_remembered(start):
    cluster = start(1)
    with shoal.open(cluster.address) as g, g.job("count", 1, shape=(1, 1)) as job:
        job.cancel()
        restart(cluster, 0)
        with refused("job_cancelled"):
            job.wait()


def test_a_stored_result_does_not_pass_through_the_client(start):
    values = np.random.default_rng(0).random((40_000, 64), np.float32)
    with shoal.open(start(3, 2).address) as g, g.job("j", len(values), shape=values.shape) as job:
        with shoal.attach(job.address, "j") as worker:
            for task in worker:
                task.write(values[task.range])
        before = g.traffic()["bytes_sent"] + g.traffic()["bytes_received"]
        job.store("y")
        assert (
            g.traffic()["bytes_sent"] + g.traffic()["bytes_received"] - before < values.nbytes / 10
        )
        np.testing.assert_array_equal(g.get_features(range(len(values)), ["y"])["y"], values)
