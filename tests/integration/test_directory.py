import os
import shutil
import subprocess

import numpy as np
import pytest

import shoal
from support import SHOAL, cli, edges_of, isolated, output_of, python, refused


def size_of(directory):
    return sum(path.stat().st_size for path in directory.iterdir() if "log" not in path.name)


def contents(directory):
    with shoal.open(directory, readonly=True) as graph:
        ids = np.sort(graph.nodes())
        weighted = graph.sample_neighbors(ids, 1, weighted=True, direction="out", seed=0)
        values = graph.get_features(ids, ["x", "name"], fill=0)
        return edges_of(graph), weighted.ids.tolist(), {k: v.tolist() for k, v in values.items()}


@pytest.fixture
def directory(tmp_path, file):
    rng = np.random.default_rng(0)
    rows = np.column_stack([127 * rng.integers(10**6, size=(2, 300)).T, rng.integers(1, 9, 300)])
    edges = file("\n".join(" ".join(map(str, row)) for row in rows), "e.txt")
    nodes = file("id,x,name\n" + "\n".join(f"{id},{id % 5},n{id}" for id in rows[:, 0]), "n.csv")
    assert cli("load", tmp_path / "g", "--edges", edges, "--nodes", nodes).returncode == 0
    return tmp_path / "g"


def test_a_second_writer_is_told_who_holds_the_directory(directory):
    with python("g = shoal.open(sys.argv[1]); print(); input()", directory) as holder:
        holder.stdout.readline()
        with refused("locked", f"process {holder.pid} "):
            shoal.open(directory)
        assert len(contents(directory)[0]) == 300
        holder.kill()
        holder.wait()
    with shoal.open(directory), refused("locked", f"process {os.getpid()} "):
        shoal.open(directory)


@isolated
def test_hosts_take_turns_where_the_file_system_may_hide_locks(directory, file):
    device = directory.stat().st_dev
    mounts = file(f"1 1 {os.major(device)}:{os.minor(device)} / / rw - nfs host:/ rw,nolock\n")
    as_on_nfs = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /proc/$$/mountinfo && exec "$@"']

    def write():
        command = [*as_on_nfs, mounts, SHOAL, "add-nodes", directory, "--id", "1"]
        return subprocess.run(command, capture_output=True, text=True).stderr

    (directory / "lock.turn").mkdir()
    assert "is being opened for writing on another host" in write()
    (directory / "lock.turn").rmdir()
    (directory / "lock").write_text("process 1 (shoal) on elsewhere")
    assert "on elsewhere" in write()
    (directory / "lock").unlink()
    assert write() == "" and not (directory / "lock.turn").exists()


def test_a_reader_keeps_its_version_until_it_refreshes(directory):
    with shoal.open(directory, readonly=True) as reader:
        with shoal.open(directory) as writer:
            before = edges_of(writer)
            for _ in range(3):
                writer.add_edges(range(20_000), range(20_000))
        assert edges_of(reader) == before
        with refused("read_only"):
            reader.add_nodes([1])
        assert reader.refresh() == 4
        assert edges_of(reader)[:301] == [*before, (0, 0, 1)]


def test_readers_map_the_files_and_write_nothing(directory):
    before = {path: path.stat().st_mtime_ns for path in [directory, *directory.iterdir()]}
    with shoal.open(directory, readonly=True), open("/proc/self/maps") as maps:
        assert {line.split()[1] for line in maps if str(directory) in line} == {"r--s"}
    assert before == {path: path.stat().st_mtime_ns for path in [directory, *directory.iterdir()]}


def test_damage_is_never_served(directory):
    intact = contents(directory)
    noticed = 0
    rng = np.random.default_rng(0)
    for path in [directory / "manifest", *directory.glob("*.segment")]:
        original = path.read_bytes()
        for position in rng.integers(len(original), size=40):
            damaged = bytearray(original)
            damaged[position] ^= 0x10
            path.write_bytes(damaged)
            try:
                assert contents(directory) == intact
            except shoal.Error as error:
                assert error.code in ("damaged", "unsupported") and path.name in str(error)
                noticed += 1
        path.write_bytes(original[:-1])
        with refused("damaged", path.name):
            contents(directory)
        path.write_bytes(original)
    assert noticed > 55


def test_a_missing_segment_and_a_later_format_are_named(directory, tmp_path):
    manifest = shutil.copytree(directory, tmp_path / "later") / "manifest"
    manifest.write_bytes(manifest.read_bytes()[:8] + b"\x63" + manifest.read_bytes()[9:])
    with refused("unsupported", "format 99", "Upgrade"):
        shoal.open(manifest.parent)
    (segment,) = directory.glob("*.segment")
    segment.unlink()
    with refused("damaged", segment.name):
        shoal.open(directory)


def test_a_load_that_cannot_be_written_changes_nothing(directory):
    before, files = contents(directory), set(directory.iterdir())
    script = """
        import resource
        with shoal.open(sys.argv[1]) as g:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
            try:
                g.add_edges(range(10**6), range(10**6))
            except shoal.Error as error:
                print(error.code, g.info()["version"])
    """
    with python(script, directory) as process:
        assert output_of(process) == ["io_error", "1"]
    assert (contents(directory), set(directory.iterdir())) == (before, files)


def test_replaced_data_gives_its_space_back(tmp_path):
    x = np.ones((20_000, 50), np.float32)
    with shoal.open(tmp_path) as graph:
        for step in range(12):
            graph.set_features(
                range(len(x)), {"x": x * step, f"kept{step}": np.arange(len(x), dtype="i1")}
            )
            graph.compact()
        assert size_of(tmp_path) < 3.5 * x.nbytes
        assert graph.get_features([5], ["kept0"])["kept0"] == 5


def test_dense_topology_takes_eight_bytes_an_edge_in_each_direction(tmp_path):
    nodes, edges = 50_000, 1_000_000
    with shoal.open(tmp_path) as graph:
        graph.add_edges(*np.random.default_rng(0).integers(nodes, size=(2, edges)))
    assert size_of(tmp_path) < 1.01 * 2 * (8 * edges + 8 * nodes)
