"""The manifests, against Kubernetes' schemas and as processes. No cluster runs them here."""

import re
import signal
import subprocess
from contextlib import ExitStack

import kubernetes_validate
import pytest
import yaml

import shoal
from cluster import HUB, build_network, eventually, mortal, on_host, page
from support import EXAMPLES, PATIENCE_S, ROOT, SHOAL, cli, isolated

FOLDER = EXAMPLES / "kubernetes"
MANIFESTS = {each["kind"]: each for each in yaml.safe_load_all((FOLDER / "shoal.yaml").read_text())}
(CONTAINER,) = MANIFESTS["StatefulSet"]["spec"]["template"]["spec"]["containers"]


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifests_fit_the_schemas(version):
    assert len(MANIFESTS) == 3
    for manifest in MANIFESTS.values():
        kubernetes_validate.validate(manifest, version, strict=True)
    misspelt = MANIFESTS["PodDisruptionBudget"] | {"spec": {"maxUnavailible": 1}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, version, strict=True)


def test_the_containerfile_copies_what_there_is():
    copies = re.findall(r"^COPY ([^-].*) \S+$", (FOLDER / "Containerfile").read_text(), re.M)
    assert copies and all((ROOT / name).exists() for line in copies for name in line.split())


@isolated
def test_the_pods_arguments_and_probes_work(start_etcd, file, tmp_path):
    hosts = [f"10.77.0.{10 + pod}" for pod in range(3)]
    names = [f"shoal-{pod}.shoal.graphs.svc" for pod in range(3)]
    build_network(hosts)
    known = [f"{HUB} etcd", "127.0.0.1 localhost", *map(" ".join, zip(hosts, names, strict=True))]
    subprocess.run(["mount", "--bind", file("\n".join(known) + "\n"), "/etc/hosts"], check=True)
    cli("certs", tmp_path / "tls")
    (tmp_path / "etcd-tls").mkdir()
    start_etcd(host=HUB, port=2379, tls=tmp_path / "etcd-tls")

    def run(pod):
        text = "\n".join(CONTAINER["args"]).replace("=/data", f"=/data{pod}")
        text = text.replace("$(POD)", f"shoal-{pod}").replace("$(NAMESPACE)", "graphs")
        arguments = text.replace("=/", f"={tmp_path}/").split()
        process = stack.enter_context(subprocess.Popen(mortal(*on_host(pod), SHOAL, *arguments)))
        stack.callback(process.kill)
        return process

    def passes(pod, probe):
        asked = CONTAINER[probe]["httpGet"]
        (port,) = (p["containerPort"] for p in CONTAINER["ports"] if p["name"] == asked["port"])
        return page(f"{hosts[pod]}:{port}", asked["path"])[0] == 200

    with ExitStack() as stack:
        pods = [run(0)]
        eventually(lambda: passes(0, "startupProbe"))
        assert passes(0, "livenessProbe") and not passes(0, "readinessProbe")
        pods += [run(1), run(2)]
        eventually(lambda: all(passes(pod, "readinessProbe") for pod in range(3)))
        address, tls = f"shoal://{names[0]}:7600", tmp_path / "tls"
        with shoal.open(address, tls=tls) as graph:
            for pod in range(3):  # A rolling update.
                pods[pod].send_signal(signal.SIGTERM)
                assert pods[pod].wait(PATIENCE_S) == 0
                assert graph.add_nodes([pod]) == pod + 1
                pods[pod] = run(pod)
                eventually(lambda: passes(pod, "readinessProbe"))  # noqa: B023
            shoal.drain(address, f"{names[2]}:7600", tls=tls)
            eventually(lambda: not passes(2, "readinessProbe"))
            assert passes(2, "livenessProbe") and graph.nodes().tolist() == [0, 1, 2]
