"""Which users, hosts and authorities a server deals with."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import shoal
from cluster import eventually, foreign, free_ports, mortal
from support import PATIENCE_S, SHOAL, cli, ip, isolated, output_of, python, refused

OTHER = 54321  # A user needs no name to own a process.
AS_OTHER = "--reuid", OTHER, "--regid", OTHER, "--clear-groups"
REMEDY = "--allow-other-users"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as a second user")


@pytest.fixture
def home():
    """The other user's directory, with a copy of `shoal`: it may be unable to read the checkout."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chown(directory, OTHER, OTHER)
        shutil.copy(SHOAL, directory)
        yield Path(directory)


def cli_as_other(home, *arguments):
    command = mortal(*AS_OTHER, home / "shoal", *arguments)
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


def write_as_other(address):
    """The version that a write makes, or its error's code."""
    script = f"""
        import os
        with shoal.open() as graph:
            graph.add_nodes([7])  # Imports all that this needs, from where only we may read.
        os.setuid({OTHER})
        try:
            print(shoal.open(sys.argv[1]).add_nodes([7]))
        except shoal.Error as error:
            assert "{REMEDY}" in error.message, error
            print(error.code)
    """
    with python(script, address) as process:
        return output_of(process)


@contextmanager
def serving(program, data, peers, *flags, rank=0):
    """A server that listens, whether or not it admits us. Yields a function that reads its log."""
    command = mortal(*program, "serve", "--data", data, "--peers", ",".join(peers), "--rank", rank)
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([*command, *map(str, flags)], stderr=log) as server,
    ):
        try:
            read = Path(log.name).read_text
            eventually(lambda: "Listening" in read() or server.poll() is not None)
            assert server.poll() is None, read()
            yield read
        finally:
            server.kill()


def loopback(count):
    return [f"127.0.0.1:{port}" for port in free_ports(count)]


@needs_root
def test_a_default_cluster_refuses_a_second_user_and_names_the_remedy(start, home):
    cluster = start(2)
    for verb in (["info"], ["add-nodes", "--id", 1], ["stop"]):
        done = cli_as_other(home, *verb, "--timeout", 1000, cluster.address)
        assert done.returncode == 1
        for text in (cluster.peers[0], f"uid {OTHER}", REMEDY, "[access_denied]"):
            assert text in done.stderr
    assert write_as_other(cluster.address) == ["access_denied"]
    assert f"uid {OTHER}" in cluster.log(0)
    assert set(cluster.states().values()) == {"serving, version 0"}


@needs_root
@pytest.mark.parametrize(
    ("host", "reached_at"),
    [
        ("127.0.0.2", "127.0.0.2"),
        ("[::1]", "[::1]"),
        ("127.0.0.1", "[::ffff:127.0.0.1]"),
        ("[::ffff:127.0.0.1]", "127.0.0.1"),
    ],
)
def test_users_are_told_apart_at_any_kind_of_address(tmp_path, host, reached_at):
    if "::" in host + reached_at and "0" * 31 + "1" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("Loopback has no IPv6 address")
    [port] = free_ports(1)
    with serving([SHOAL], tmp_path, [f"{host}:{port}"]):
        assert write_as_other(f"shoal://{reached_at}:{port}") == ["access_denied"]
        with shoal.open(f"shoal://{reached_at}:{port}") as graph:
            assert graph.add_nodes([1]) == 1


@needs_root
def test_root_is_another_user_too(home, monkeypatch):
    monkeypatch.setenv("SHOAL_TRUSTED_UID", str(OTHER))
    [peer] = loopback(1)
    with serving([*AS_OTHER, home / "shoal"], home / "data", [peer], "--connections-max", 1):
        with refused("access_denied", "uid 0", REMEDY):
            shoal.open(f"shoal://{peer}")
        subprocess.run(foreign("be_denied", peer), check=True, timeout=PATIENCE_S)
        with ExitStack() as stack:  # These take none of the owner's connections.
            for _ in range(100):
                stack.enter_context(socket.create_connection(tuple(peer.split(":"))))
            assert write_as_other(f"shoal://{peer}") == ["1"]


@needs_root
def test_a_client_sends_nothing_to_a_port_that_another_user_took():
    script = f"""
        import os, socket
        os.setuid({OTHER})
        listener = socket.create_server((b"127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        input()
        print(len(listener.accept()[0].recv(100)))
    """
    with python(script) as squatter:
        port = squatter.stdout.readline().strip()
        with refused("access_denied", f"SHOAL_TRUSTED_UID={OTHER}"):
            shoal.open(f"shoal://127.0.0.1:{port}")
        print(file=squatter.stdin, flush=True)
        assert output_of(squatter) == ["0"]


@needs_root
def test_a_client_trusts_the_user_that_it_is_told_to(home, monkeypatch):
    [peer] = loopback(1)
    with serving([*AS_OTHER, home / "shoal"], home / "data", [peer], REMEDY):
        assert "SHOAL_TRUSTED_UID" in cli("info", f"shoal://{peer}").stderr
        monkeypatch.setenv("SHOAL_TRUSTED_UID", str(OTHER))
        assert cli("add-nodes", f"shoal://{peer}", "--id", 1).returncode == 0


@needs_root
@pytest.mark.parametrize("how", ["flag", "file", "variable", "insecure", "python", "up"])
def test_a_setting_admits_other_users(start, file, tmp_path, monkeypatch, how):
    with ExitStack() as stack:
        if how == "python":
            server = shoal.serve(tmp_path, peers=loopback(1), rank=0, allow_other_users=True)
            address = stack.enter_context(server).address
        elif how == "up":
            flags = "--data", tmp_path, "--servers", 2, "--port", free_ports(2)[0], REMEDY
            up = subprocess.Popen(mortal(SHOAL, "up", *flags), stdout=subprocess.PIPE, text=True)
            stack.enter_context(up)
            stack.callback(up.terminate)
            address = up.stdout.readline().strip()
        else:
            if how == "variable":
                monkeypatch.setenv("SHOAL_SERVER_ALLOW_OTHER_USERS", "true")
            flags = {
                "flag": [REMEDY],
                "file": ["--config", file("allow-other-users = true", "s.toml")],
                "insecure": ["--insecure"],
            }
            address = start(2, 1, *flags.get(how, [])).address
        assert write_as_other(address) == ["1"]


@needs_root
def test_a_setting_of_false_admits_nobody_else(start, file, tmp_path):
    config = file("allow-other-users = false\ninsecure = false", "s.toml")
    assert write_as_other(start(1, 1, "--config", config).address) == ["access_denied"]
    with shoal.serve(tmp_path / "data", peers=loopback(1), rank=0, config=config) as server:
        assert write_as_other(server.address) == ["access_denied"]


@needs_root
def test_with_tls_the_certificate_decides_and_not_the_user(start, home):
    tls = home / "tls"
    assert cli_as_other(home, "certs", tls).returncode == 0
    cluster = start(1, 1, "--tls", tls, client=("--tls", tls))
    assert cli_as_other(home, "info", cluster.address, "--tls", tls).returncode == 0


@needs_root
def test_a_server_neither_admits_nor_follows_another_users_server(home, tmp_path):
    peers = loopback(2)
    with (
        serving([*AS_OTHER, home / "shoal"], home / "data", peers, REMEDY) as theirs,
        serving([SHOAL], tmp_path, peers, rank=1) as ours,
    ):
        for log, peer in ((theirs, peers[1]), (ours, peers[0])):
            eventually(lambda log=log, peer=peer: f"({peer}): Without TLS" in log())
            assert REMEDY in log() and "Now serving" not in log()


@pytest.mark.parametrize("is_port_reused", [False, True])
def test_a_closed_socket_passes_for_nobody(start, is_port_reused):
    """The kernel shows it as root's, and later shows what listens on its port in its place."""
    cluster = start(1)
    cluster.pause(0)
    port = int(subprocess.check_output(foreign("stop_and_leave", cluster.peers[0])))
    with socket.socket() as listener:

        def binds():
            with suppress(OSError):
                listener.bind(("127.0.0.1", port))
                return True

        if is_port_reused:
            eventually(binds)
            listener.listen()
        cluster.resume(0)
        eventually(lambda: "that end is closed" in cluster.log(0) or "Stopped" in cluster.log(0))
    assert cluster.states() == {0: "serving, version 0"}


def test_a_user_namespace_that_makes_all_users_alike_admits_none(tmp_path):
    overflow_uid = Path("/proc/sys/kernel/overflowuid").read_text().strip()
    unshare = ["unshare", f"--map-user={overflow_uid}"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("This user cannot make a user namespace")
    [peer] = loopback(1)
    with (
        serving([*unshare, SHOAL], tmp_path, [peer]),
        refused("access_denied", "user namespace", REMEDY),
    ):
        shoal.open(f"shoal://{peer}")


@needs_root
def test_nobody_is_a_user_like_any_where_all_users_are_mapped(home):
    if Path("/proc/self/uid_map").read_text().split() != ["0", "0", "4294967295"]:
        pytest.skip("This user namespace leaves users unmapped")
    uid = Path("/proc/sys/kernel/overflowuid").read_text().strip()
    os.chown(home, int(uid), -1)
    program, [peer] = ["--reuid", uid, home / "shoal"], loopback(1)
    with serving(program, home / "data", [peer]):
        subprocess.run(mortal(*program, "info", f"shoal://{peer}"), check=True, timeout=PATIENCE_S)


@isolated
def test_a_name_that_resolves_to_loopback_does_not_start_a_deaf_server(tmp_path, file):
    hosts = file("127.0.0.1 localhost\n127.0.1.1 myhost\n10.77.0.11 far\n", "hosts")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    ip("address add 10.77.0.10/32 dev lo")
    data, tls = tmp_path / "data", tmp_path / "tls"
    cli("certs", tls)
    mentions = "myhost", "127.0.1.1", "--listen 0.0.0.0:7600"
    for flags in (
        ["myhost:7600,far:7600", "--tls", tls],
        ["myhost:7600,10.77.0.11:7600", "--insecure"],
        ["myhost:7600,not-yet-named.invalid:7600", "--tls", tls],
        ["10.77.0.10:7600,far:7600", "--tls", tls, "--listen", "myhost:7600"],
    ):
        done = cli("serve", "--data", data, "--rank", 0, "--peers", *flags)
        assert done.returncode == 2 and all(text in done.stderr for text in mentions), done.stderr
    with refused("invalid_argument", "far:7600", *mentions):
        shoal.serve(data, peers=["myhost:7600", "far:7600"], rank=0, tls=tls)
    assert not data.exists()

    for peer, listen, heard_at in (
        ("far:7600", "0.0.0.0:7600", "10.77.0.10"),
        ("far:7600", "127.0.0.1:7600", "127.0.0.1"),
        ("myhost:7601", None, "127.0.1.1"),
        ("10.77.0.10:7601", None, "127.0.1.1"),
    ):
        with shoal.serve(data, peers=["myhost:7600", peer], rank=0, tls=tls, listen=listen):
            socket.create_connection((heard_at, 7600)).close()


@pytest.mark.parametrize("order", [1, -1])
def test_every_certificate_in_the_ca_file_is_trusted(start, tmp_path, order):
    # More than the ten that a chain may have.
    *trusted, stranger = folders = [tmp_path / str(number) for number in range(13)]
    for folder in folders:
        cli("certs", folder)
    bundle = "".join(f"# {f.name}\n{(f / 'ca.pem').read_text()}" for f in trusted[::order])
    for folder in folders:
        (folder / "ca.pem").write_text(bundle)
    peers = loopback(2)
    with (
        serving([SHOAL], tmp_path / "a", peers, "--tls", trusted[0]),
        serving([SHOAL], tmp_path / "b", peers, "--tls", trusted[-1], rank=1),
    ):
        for version, folder in enumerate(trusted, 1):
            with shoal.open(f"shoal://{peers[0]}", tls=folder) as graph:
                assert graph.add_edges([1, 100], [100, 1]) == version
                assert graph.sample_neighbors([1, 100]).ids.size == 2 * version
        with refused("refused", "certificate"):
            shoal.open(f"shoal://{peers[0]}", tls=stranger)


def test_a_damaged_ca_file_is_reported(tmp_path):
    cli("certs", tmp_path)
    good = (tmp_path / "ca.pem").read_text()
    for text, number in (("", 1), ("not PEM", 1), (good + good[:200], 2)):
        (tmp_path / "ca.pem").write_text(text)
        with refused("bad_format", "ca.pem", f"certificate {number}"):
            shoal.serve(tmp_path / "data", peers=loopback(1), rank=0, tls=tmp_path)
