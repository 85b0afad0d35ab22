"""Shoal's loaders beside PyG's own, on public graphs and random ones."""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import torch
import torch_geometric.loader
from torch_geometric.sampler import HeteroSamplerOutput, NeighborSampler, SamplerOutput
from torch_geometric.sampler.base import SubgraphType

import public_graphs
import shoal.pyg
from public_graphs import GRAPHS, epoch_of, load
from support import ROOT, UNDER_ASAN

PEER = ROOT / "build/bench/peers/pyg/bin/python"
needs_peer = pytest.mark.skipif(not PEER.exists(), reason="pyg-lib needs micromamba or conda")


def sample_slowly(self, seed, seed_time=None):
    """Takes the place of pyg-lib's kernel, over PyG's own lists, which are sorted by time."""
    typed = isinstance(seed, dict)
    types = self.edge_types if typed else [(None, None, None)]

    def part(values, type):
        return values.get(type) if isinstance(values, dict) else values

    def lists(type):
        if not typed:
            return self.colptr, self.row
        return self.colptr_dict[self.to_rel_type[type]], self.row_dict[self.to_rel_type[type]]

    def edges_into(type, node, tree):
        starts, sources = lists(type)
        edges = torch.arange(starts[node], starts[node + 1])
        if (times := part(self.node_time, type[0])) is not None:
            edges = edges[times[sources[edges]] <= limits[tree]]
        elif (times := part(self.edge_time, self.to_rel_type[type] if typed else None)) is not None:
            edges = edges[times[edges] <= limits[tree]]
        return list(zip(edges.tolist(), sources[edges].tolist(), strict=True))

    places = {name: {} for name in (self.node_types if typed else [None])}
    limits = []
    for name, nodes in seed.items() if typed else [(None, seed)]:
        for i, node in enumerate(nodes.tolist()):
            places[name][len(limits) * self.disjoint, node] = i
            own = part(self.node_time, name)
            limits.append(
                part(seed_time, name)[i] if seed_time is not None else own is None or own[node]
            )
    fanouts = self.num_neighbors.get_values(types if typed else None)
    found, edge_counts = defaultdict(list), defaultdict(list)
    node_counts = {name: [len(nodes)] for name, nodes in places.items()}
    for hop in range(self.num_neighbors.num_hops):
        frontier = {name: list(places[name])[sum(node_counts[name][:-1]) :] for name in places}
        for type in types:
            fanout, sources = part(fanouts, type)[hop], places[type[0]]
            assert fanout <= 0 or self.temporal_strategy == "last"
            for tree, node in frontier[type[2]] if fanout else ():
                for edge, source in edges_into(type, node, tree)[-max(fanout, 0) :]:
                    row = sources.setdefault((tree, source), len(sources))
                    found[type].append((row, places[type[2]][tree, node], edge))
            edge_counts[type].append(len(found[type]) - sum(edge_counts[type]))
        for name, counts in node_counts.items():
            counts.append(len(places[name]) - sum(counts))
    for type in types if self.subgraph_type == SubgraphType.induced else ():
        found[type] = [
            (places[type[0]][0, source], col, edge)
            for (_, node), col in places[type[2]].items()
            for edge, source in edges_into(type, node, 0)
            if (0, source) in places[type[0]]
        ]

    def field(rows, keys, column):
        values = {key: torch.tensor([row[column] for row in rows[key]]).long() for key in keys}
        return values if typed else values.popitem()[1]

    return (HeteroSamplerOutput if typed else SamplerOutput)(
        field(places, places, 1),
        *(field(found, types, column) for column in range(3)),
        batch=field(places, places, 0) if self.disjoint else None,
        num_sampled_nodes=node_counts if typed else node_counts[None],
        num_sampled_edges=dict(edge_counts) if typed else edge_counts[types[0]],
    )


@pytest.mark.parametrize("name", GRAPHS)
def test_every_way_of_sampling_matches_an_oracle(name, data, start, monkeypatch):
    monkeypatch.setattr(NeighborSampler, "_sample", sample_slowly)
    monkeypatch.setattr("torch_geometric.typing.WITH_EDGE_TIME_NEIGHBOR_SAMPLE", True)
    whole, ways = load(name, data)
    with shoal.pyg.from_data(whole, start(3).address) as cluster:
        for way, arguments in ways.items():
            expected = epoch_of(torch_geometric.loader, whole, arguments)
            assert epoch_of(shoal.pyg, whole, arguments) == expected, way
            assert epoch_of(shoal.pyg, cluster, arguments) == expected, way


@needs_peer
@pytest.mark.skipif(UNDER_ASAN, reason="The peer's Python cannot load a module built for ASan")
@pytest.mark.parametrize("file", ["against_pyg_lib.py", "against_samplers.py"])
def test_loaders_match_pygs_own(file, tmp_path):
    (tmp_path / "shoal").symlink_to(Path(shoal.__file__).parent)
    folder = ROOT / "tests/peer"
    paths = {"PYTHONPATH": f"{tmp_path}:{folder}:{folder.parent}", "OMP_NUM_THREADS": "1"}
    command = [PEER, "-m", "pytest", "-q", "--noconftest", folder / file]
    subprocess.run(command, env=os.environ | paths, check=True)


@needs_peer
@pytest.mark.skipif(UNDER_ASAN, reason="The peer's Python cannot load a module built for ASan")
def test_batches_of_tables_match_relbenchs(tmp_path, data):
    (tmp_path / "shoal").symlink_to(Path(shoal.__file__).parent)
    paths = {"PYTHONPATH": f"{tmp_path}:{ROOT / 'apps/bench'}", "OMP_NUM_THREADS": "1"}
    command = [PEER, ROOT / "tests/peer/against_relbench.py", data / "retrosheet"]
    assert int(subprocess.check_output(command, env=os.environ | paths)) > 10_000


@needs_peer
@pytest.mark.parametrize("name", GRAPHS)
def test_every_way_of_sampling_matches_pyg_lib(name, data):
    expected = json.loads(subprocess.check_output([PEER, public_graphs.__file__, name, data]))
    whole, ways = load(name, data)
    for way, arguments in ways.items():
        assert epoch_of(shoal.pyg, whole, arguments) == expected[way], way
