"""Discovery with real scripts and a stand-in for aocl, and kernels on a real OpenCL driver."""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from hashlib import sha256

import numpy as np
import pytest

import shoal
from cluster import eventually, mortal
from propagation import assert_close, by_scipy, fill, fill_weighted
from support import SHOAL, cli, refused

PREFIX = "yarn.nodemanager.resource-plugins"
LIST = "acl0/243:0,acl1/244:1"
LISTED = [("acl0", 243, 0), ("acl1", 244, 1)]


@pytest.fixture
def script(file):
    def write(name, body, mode=0o755):
        path = file(f"#!/bin/sh\n{body}\n", name)
        path.chmod(mode)
        return path

    return write


@pytest.fixture(params=["toml", "yarn-site"])
def discover(request, file):
    def run(settings, **options):
        if request.param == "toml":
            text = "[fpga]\n" + "".join(f'{key} = "{value}"\n' for key, value in settings.items())
        else:
            named = {PREFIX: "yarn.io/fpga"} | {
                f"{PREFIX}.fpga.{k}": v for k, v in settings.items()
            }
            items = (
                f"<property><name>{k}</name><value>{v}</value></property>" for k, v in named.items()
            )
            text = f'<?xml version="1.0"?>\n<configuration>{"".join(items)}</configuration>'
        done = cli("devices", "--config", file(text, "settings"), "--json", **options)
        if done.returncode:
            return done.stderr
        return [(d["alias"], d["major"], d["minor"]) for d in json.loads(done.stdout)]

    return run


def test_a_static_list(discover):
    assert discover({"available-devices": LIST}) == LISTED
    assert discover({"available-devices": " acl0/243:0, acl1/244:1 "}) == LISTED
    assert discover({"available-devices": "acl4/1:12,my_board/2:0"}) == [
        ("acl4", 1, 12),
        ("my_board", 2, 0),
    ]
    for text, message in {
        "": "No FPGA devices were specified",
        "illegal/243:0,acl1/244=1": "Illegal device specification string: acl1/244=1",
        "acl0/1:0,acl0/1:1": "Illegal device specification string: acl0/1:1",
        "acl0/1:0,acl1/1:0": "duplicate",
        "acl0/4294967296:0": "Cannot parse major/minor number",
    }.items():
        assert message in discover({"available-devices": text})


def test_the_allow_list(discover):
    def allowed(text):
        return discover({"available-devices": f"{LIST},acl2/244:12", "allowed-fpga-devices": text})

    assert allowed("0") == LISTED[:1]
    assert allowed("12, 1,7") == [LISTED[1], ("acl2", 244, 12)]
    assert len(allowed("AUTO")) == 3
    for text in ("all", "", "-1"):
        assert "Invalid value configured for" in allowed(text)


def test_a_script(discover, script):
    def by(path, **more):
        return discover({"device-discovery-script": path} | more)

    assert by(script("a b; true", f"echo {LIST}")) == LISTED
    assert by(script("unused", "exit 1"), **{"available-devices": LIST}) == LISTED
    assert "No FPGA devices were specified" in by(script("silent", "true"))
    for path in (
        "",
        "missing",
        script("fails", f"echo {LIST}; exit 1"),
        script("plain", f"echo {LIST}", 0o644),
    ):
        assert "Unable to run external script" in by(path)
    assert "within 0.2 s" in by(script("hangs", "sleep 100"), **{"discovery-timeout": 0.2})
    assert "more than 1 MiB" in by(script("floods", "yes"))


def board(alias, node, verdict="DIAGNOSTIC_PASSED"):
    return (
        f"------ {alias} ------\nVendor: Example (R) Boards\nacl{node}Passed  example ({node})\n"
        f"   FPGA temperature = 47.5 degrees C.\n{verdict}\n"
    )


def numbers(node):
    device = os.stat(f"/dev/{node}").st_rdev
    return os.major(device), os.minor(device)


def test_aocl_diagnose(discover, script, file):
    def diagnosed(output):
        tool = script("aocl", f'[ "$*" = diagnose ] && cat {file(output, "output")}; exit 1')
        return discover({"path-to-discovery-executables": tool})

    passed = board("acl4", "null") + board("acl10", "tty")
    expected = [("acl4", *numbers("null")), ("acl10", *numbers("tty"))]
    assert diagnosed(board("acl0", "zero", "DIAGNOSTIC_FAILED") + passed) == expected
    assert diagnosed(board("acl0", "zero", "Failed") + passed) == expected
    assert diagnosed(passed + board("acl11", "no_such_node")) == expected
    for output in (
        "",
        board("acl0", "null", "DIAGNOSTIC_FAILED"),
        passed + board("acl11", "zero", ""),
    ):
        assert "No FPGA devices detected!" in diagnosed(output)


def test_the_tools_path(discover, script, tmp_path):
    for folder, alias in (("bin", "acl1"), ("path", "acl2")):
        (tmp_path / folder).mkdir()
        script(f"{folder}/aocl", f"echo '{board(alias, 'null')}'")
    bare = {"PATH": str(tmp_path / "path")}
    for setting in (
        {},
        {"path-to-discovery-executables": ""},
        {"path-to-discovery-executables": "missing"},
    ):
        assert discover(setting, env=bare)[0][0] == "acl2"
        assert discover(setting, env=bare | {"ALTERAOCLSDKROOT": str(tmp_path)})[0][0] == "acl1"
    empty = script("empty", "", 0o644)
    assert f"{empty} cannot be run" in discover({"path-to-discovery-executables": empty}, env=bare)


def test_mistakes_in_settings(file):
    for text, mention in {
        "[fpga]\navailable = 1": "available-devices",
        "[gpu]": "fpga, opencl, resources",
        '[resources]\nmemory = "4gb"': "resources.memory",
        "[resources]\nfpga = 2": "found, not counted",
        'job-capacity = "[gpu=1]"': '"gpu"',
        "<configuration><property></configuration>": "settings:1",
    }.items():
        done = cli("resources", "--config", file(text, "settings"))
        assert done.returncode == 2 and mention in done.stderr, done.stderr


def test_capacity(file):
    settings = 'job_capacity = "[memory=50%, vcores=2w, fpga=1]"\n[resources]\nmemory = "1.5Gi"\n'
    settings += f'vcores = 9\nlicence = "2k"\n[fpga]\navailable_devices = "{LIST}"'
    [host] = json.loads(cli("resources", "--config", file(settings), "--json").stdout)
    assert host["total"] == {
        "memory-mb": 1536,
        "vcores": 9,
        "fpga": 2,
        "opencl": 0,
        "licence": 2000,
    }
    assert host["capacity"] == {"memory-mb": 768, "vcores": 6, "fpga": 1, "opencl": 0, "licence": 0}
    one_core = {min(os.sched_getaffinity(0))}
    done = cli("resources", "--json", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert json.loads(done.stdout)[0]["total"]["vcores"] == 1


def test_boards_are_programmed_only_when_needed(file, script, tmp_path):
    log, broken = tmp_path / "log", tmp_path / "broken"
    script(
        "aocl",
        f"[ $1 = program ] && echo $2 ${{3##*/}} >> {log}\n"
        f'[ $2 != "$(cat {broken})" ] || {{ echo DIAGNOSTIC_FAILED; exit 3; }}',
    )
    for name, content in (("A.aocx", "a"), ("same.aocx", "a"), ("b.aocx", "b"), ("broken", "")):
        file(content, name)
    settings = f'[fpga]\navailable-devices = "{LIST}"\npath-to-discovery-executables = "aocl"\n'
    with shoal.open(config=file(settings + 'bitstreams = "."\nquarantine = 0.1')) as g:

        def granted(bitstream, count=1):
            with g.lease({"fpga": count}, bitstream=bitstream) as lease:
                assert lease.held
            assert not lease.held
            return lease.devices

        assert [granted(name) for name in ("a", "b", "b", "same")] == [
            ["acl0"],
            ["acl1"],
            ["acl1"],
            ["acl0"],
        ]
        assert log.read_text() == "acl0 A.aocx\nacl1 b.aocx\n"
        assert granted("a", 2) == ["acl0", "acl1"] and len(granted("a")) == 1
        with refused("not_found", '"c"'):
            granted("c")
        with refused("insufficient_resources", "fpga=3", "fpga=2"):
            granted("a", 3)

        broken.write_text("acl1")
        assert granted("b") == ["acl0"]
        with refused("device_failed", "acl1 is in quarantine"):
            granted("b", 2)
        broken.write_text("")
        log.write_text("")

        def both_work():
            try:
                return granted("a", 2)
            except shoal.Error:
                return None

        eventually(both_work)
        assert "acl1 A.aocx" in log.read_text()  # What it held before it failed is not trusted.


def test_with_no_opencl_driver(tmp_path):
    with shoal.open(tmp_path / "g") as g:
        fill(g, nodes=50, edges=100)
    bare = {"OCL_ICD_VENDORS": str(tmp_path / "g"), "PATH": ""}
    command = "propagate", tmp_path / "g", "--feature", "x", "--out", tmp_path / "x.npy"
    assert cli("devices", "--json", env=bare).stdout == "[]\n"
    assert "Ran on cpu" in cli(*command, env=bare).stdout
    assert "[insufficient_resources]" in cli(*command, "--device", "opencl", env=bare).stderr


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    if not json.loads(cli("devices", "--json").stdout):
        pytest.skip("There is no OpenCL device")
    path = tmp_path_factory.mktemp("kernel") / "aggregate.aocx"
    done = cli("devices", "--compile", path)
    assert sha256(path.read_bytes()).hexdigest() in done.stdout
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings", ["", 'kernel = "{}"', 'memory = "100Ki"'], ids=["source", "binary", "tiled"]
)
def test_the_kernel_matches_the_cpu(binary, file, settings):
    with shoal.open(config=file("[opencl]\n" + settings.format(binary))) as g:
        src, dst, x = fill(g, edges=60_000, width=21)
        for norm in ("gcn", "mean", "sum"):
            result = g.propagate("x", 2, norm=norm, device="opencl")
            assert_close(result, g.propagate("x", 2, norm=norm, device="cpu"))
            assert_close(result, by_scipy(src, dst, x, 2, norm))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("servers", [0, 2])
def test_weights_and_restarts_on_a_device(binary, start, servers):
    with shoal.open(start(servers).address if servers else None) as g:
        src, dst, weights, x = fill_weighted(g, nodes=3000, width=400)
        for norm, restart in (("gcn", 0), ("mean", 0), ("gcn", 0.3)):
            options = {"norm": norm, "weighted": True, "restart": restart, "device": "opencl"}
            expected = by_scipy(src, dst, x, 3, norm, weights, restart)
            assert_close(g.propagate("x", 3, **options), expected)
        g.propagate("x", 3, into="y", memory="4Mi", **options)
        assert_close(g.get_features(range(len(x)), ["y"])["y"], expected)


def test_a_board_that_breaks_while_it_serves_is_found_out(start, file, script, tmp_path):
    log, broken = tmp_path / "log", tmp_path / "broken"
    script("aocl", f'echo $2 >> {log}; [ $2 != "$(cat {broken})" ] || echo DIAGNOSTIC_FAILED')
    broken.write_text("")
    settings = f'[fpga]\navailable-devices = "{LIST}"\npath-to-discovery-executables = "aocl"\n'
    address = start(
        1, 1, "--config", file(settings + "check-interval = 0.1\nquarantine = 0.1")
    ).address

    def quarantined():
        listed = json.loads(cli("devices", address, "--json").stdout)
        return [device["alias"] for device in listed if device["state"] == "quarantined"]

    with shoal.open(address) as g:
        with g.lease({"fpga": 1}) as lease:
            log.write_text("")
            eventually(lambda: len(log.read_text().split()) > 3)
            assert lease.devices[0] not in log.read_text()  # A check would disturb its holder.
        assert quarantined() == []
        broken.write_text("acl1")
        eventually(lambda: quarantined() == ["acl1"])
        with refused("device_failed", "acl1 is in quarantine"):
            g.lease({"fpga": 2})
        broken.write_text("")
        eventually(lambda: quarantined() == [])


@pytest.mark.parametrize("form", ["toml", "yarn-site"])
def test_requests_are_normalised(start, file, form):
    text = '[resources]\nmemory = "16Gi"\nlicence = 9\n[minimum-allocation]\nmemory = "1Gi"\n'
    text += "[increment-allocation]\nmemory = 512\nlicence = 4\n[maximum-allocation]\nlicence = 6"
    if form == "yarn-site":
        named = {
            "nodemanager.resource.memory-mb": 16384, "nodemanager.resource-type.licence": 9,
            "scheduler.minimum-allocation-mb": 1024, "scheduler.increment-allocation-mb": 512,
            "resource-types.licence.increment-allocation": 4,
            "resource-types.licence.maximum-allocation": 6,
        }  # fmt: skip
        items = (f'<property name="yarn.{k}" value="{v}"/>' for k, v in named.items())
        text = f"<configuration>{''.join(items)}</configuration>"
    address = start(1, 1, "--config", file(text, "settings")).address
    with shoal.open(address) as g:
        for asked, granted, share in [
            ({"licence": 1}, {"licence": 4, "memory-mb": 1024}, 4 / 9),
            ({"licence": 5, "memory": 1025}, {"licence": 6, "memory-mb": 1536}, 6 / 9),
            ({"memory": "8Gi"}, {"memory-mb": 8192}, 0.5),
        ]:
            with g.lease(asked):
                [lease] = json.loads(cli("resources", address, "--json").stdout)[0]["leases"]
                assert (lease["need"], lease["dominant_share"]) == (granted, share)
        with refused("insufficient_resources", "licence=7", "maximum allocation is licence=6"):
            g.lease({"licence": 7})


def test_a_job_that_holds_much_on_another_server_goes_second(start, file):
    cluster = start(2, 1, "--config", file("[resources]\nlicence = 2"))
    here, there = (f"shoal://{peer}" for peer in cluster.peers)

    def leases(granted):
        listed = json.loads(cli("resources", cluster.address, "--json").stdout)[0]["leases"]
        return [lease["job"] for lease in listed if lease["granted"] == granted]

    with shoal.open(here) as a, shoal.open(there) as b, ExitStack() as stack:
        stack.enter_context(b.lease({"licence": 2}, job="rich"))
        with a.lease({"licence": 2}, job="first"):
            for job in ("rich", "poor"):
                command = mortal(SHOAL, "lease", here, "--need", "licence=2", "--job", job)
                stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
                eventually(lambda job=job: job in leases(False))
            time.sleep(2)  # Servers hear of each other's leases twice a second.
        assert eventually(lambda: leases(True)) == ["poor"]


def test_cora_on_a_device_and_on_a_stand_in_board(binary, data, file, script, tmp_path):
    cora = data / "cora"
    cli("load", tmp_path / "g", "--edges", cora / "edges.csv", "--feature", f"x={cora / 'x.mtx'}")
    board = f'[fpga]\navailable-devices = "acl0/1:3"\nkernel = "{binary}"\nplatform = ""\n'
    board += f'path-to-discovery-executables = "{script("aocl", "true")}"'
    results = []
    for device, settings, ran_on in [
        ("auto", "", "cpu"), ("opencl", "", "opencl0"),
        ("opencl", f'[opencl]\nkernel = "{binary}"', "opencl0"), ("fpga", board, "acl0"),
    ]:  # fmt: skip
        flags = (
            "--hops",
            2,
            "--device",
            device,
            "--config",
            file(settings),
            "--out",
            tmp_path / "x.npy",
        )
        assert (
            f"Ran on {ran_on}." in cli("propagate", tmp_path / "g", "--feature", "x", *flags).stdout
        )
        results.append(np.load(tmp_path / "x.npy"))
        np.testing.assert_allclose(results[-1], results[0], rtol=0, atol=1e-5)


def test_a_row_too_wide_is_not_the_devices_fault(binary, file):
    with shoal.open(config=file('[opencl]\nmemory = "5Ki"')) as g:
        fill(g, nodes=30, edges=90, width=1000)
        with refused("unsupported", "4000 bytes"):
            g.propagate("x", device="opencl")
        with g.lease({"opencl": 1}) as lease:
            assert lease.devices == ["opencl0"]


def test_a_board_is_not_handed_on_while_it_is_programmed(start, file, script, tmp_path):
    began, go = tmp_path / "began", tmp_path / "go"
    script("aocl", f"touch {began}; until [ -e {go} ]; do sleep 0.05; done")
    file("a", "a.aocx")
    settings = '[fpga]\navailable-devices = "acl0/1:3"\npath-to-discovery-executables = "aocl"\n'
    address = start(1, 1, "--config", file(settings + 'bitstreams = "."')).address
    command = mortal(SHOAL, "lease", address, "--need", "fpga=1", "--expiry", 0.5)
    with subprocess.Popen([*command, "--bitstream", "a", "--job", "dead"]) as holder:
        eventually(began.exists)
        holder.kill()
    time.sleep(1.5)
    assert "held by dead" in cli("devices", address).stdout
    go.touch()
    eventually(lambda: "free" in cli("devices", address).stdout)
