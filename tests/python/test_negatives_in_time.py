"""Negatives that cannot be told from links by their nodes' age."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData

import shoal
from chances import assert_fits
from shoal.pyg import LinkNeighborLoader

CLUSTER = 3, 1
RATES = ("user", "rates", "movie")
# User n and movie n + 100 have their first edge at time 10 n. Movie 109 has none.
USERS = [0, 1, 2, 3, 4, 0, 0, 0, 0]
MOVIES = [100, 101, 102, 103, 104, 101, 101, 102, 104]
TIMES = [0, 10, 20, 30, 40, 11, 12, 21, 41]


def fill(g):
    g.load_edges({"src": USERS, "dst": MOVIES, "time": TIMES}, type=RATES, undirected=True)
    g.add_nodes([109], type="movie")
    return g


def negatives(g, links, times, mode="binary", amount=1, time_attr="edge_time", **how):
    """The pairs, with a row for each of `amount` and a column for each link."""
    torch.manual_seed(0)
    (batch,) = LinkNeighborLoader(
        g,
        [0],
        edge_label_index=(RATES, torch.tensor(links).T),
        edge_label_time=torch.tensor(times),
        time_attr=time_attr,
        neg_sampling={"mode": mode, "amount": amount},
        batch_size=len(times),
        **how,
    )
    if mode == "binary":
        users, movies = batch[RATES].edge_label_index[:, len(times) :]
    else:
        users = batch["user"].src_index.repeat(amount)
        movies = batch["movie"].dst_neg_index.view(len(times), -1).T.flatten()
    pairs = torch.stack([batch["user"].n_id[users], batch["movie"].n_id[movies]], 1)
    return pairs.view(amount, len(times), 2).numpy()


def counted(pairs):
    return Counter(map(tuple, pairs.reshape(-1, 2).tolist()))


def evenly(users, movies):
    return {(user, movie): 1 / len(users) / len(movies) for user in users for movie in movies}


@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_existing_negatives_are_uniform_among_nodes_that_had_an_edge(g, mode):
    pairs = negatives(fill(g), [(0, 103)] * 4000, [20, 39] * 2000, mode, existing_negatives=True)
    for column, count in {0: 3, 1: 4}.items():
        users = range(count) if mode == "binary" else [0]
        assert_fits(counted(pairs[0, column::2]), evenly(users, range(100, 100 + count)))


def test_existing_negatives_may_be_strict(g):
    how = {"existing_negatives": True, "strict_negatives": True}
    pairs = negatives(fill(g), [(0, 103)] * 3000, [20] * 3000, **how)
    assert_fits(counted(pairs), dict.fromkeys([(1, 100), (1, 102), (2, 100), (2, 101)], 0.25))


def test_historical_negatives_are_distinct_earlier_destinations_of_the_source(g):
    fill(g)
    # Movie 101 has two edges but one chance. Movie 104 has its edge at that very time.
    pairs = negatives(g, [(0, 103)] * 3000, [41] * 3000, amount=2, historical_negatives=1)
    assert_fits(counted(pairs), evenly([0], [100, 101, 102]))
    assert (pairs[0, :, 1] != pairs[1, :, 1]).all()
    pairs = negatives(g, [(0, 100)] * 3000, [41] * 3000, "triplet", historical_negatives=0.5)
    chances = evenly([0], [100, 101, 102, 103, 104, 109])
    past = {(0, 101): 0.25, (0, 102): 0.25}  # Movie 100 is the link's own.
    assert_fits(counted(pairs), {pair: 1 / 12 + past.get(pair, 0) for pair in chances})


def test_a_source_with_no_past_gets_existing_negatives(g):
    how = {"historical_negatives": 1, "existing_negatives": True}
    pairs = negatives(fill(g), [(4, 104)] * 2000, [15] * 2000, **how)
    assert_fits(counted(pairs), evenly([0, 1], [100, 101]))


def test_the_same_negatives_anywhere(g):
    data = HeteroData()
    data["user"].num_nodes, data["movie"].num_nodes = 5, 110
    data[RATES].edge_index, data[RATES].time = torch.tensor([USERS, MOVIES]), torch.tensor(TIMES)
    asked, how = ([(0, 103)] * 500, [30] * 500), {"existing_negatives": True}
    pairs = negatives(data, *asked, time_attr="time", **how)
    assert_fits(counted(pairs), evenly(range(4), range(100, 104)))
    how["historical_negatives"] = 0.5
    with shoal.open() as embedded:
        expected = negatives(fill(embedded), *asked, **how)
    assert np.array_equal(negatives(fill(g), *asked, **how), expected)


def test_mistakes(g):
    fill(g)
    for mention, how in {
        "from 0 to 1": {"historical_negatives": 2},
        "cannot be strict": {"historical_negatives": 1, "strict_negatives": True},
    }.items():
        with pytest.raises(ValueError, match=mention):
            negatives(g, [(0, 100)], [5], **how)
    with pytest.raises(ValueError, match="a time for each link"):
        how = {"neg_sampling": "binary", "existing_negatives": True}
        list(LinkNeighborLoader(g, [0], edge_label_index=RATES, **how))


def test_age_no_longer_gives_movielens_negatives_away(data):
    ratings = pd.read_csv(data / "movielens-small" / "ratings.csv.gz")
    born = [ratings.groupby(end).timestamp.min() for end in ("userId", "movieId")]
    links = ratings.sample(5000, random_state=0)
    times = links.timestamp.to_numpy() - 1

    def unborn_share(**how):
        [pairs] = negatives(g, links[["userId", "movieId"]].to_numpy(), times, **how)
        return np.mean(
            (born[0][pairs[:, 0]].values > times) | (born[1][pairs[:, 1]].values > times)
        )

    with shoal.open() as g:
        g.load_edges(ratings, type=RATES, src="userId", dst="movieId", undirected=True)
        assert unborn_share() > 0.6
        assert unborn_share(existing_negatives=True) < 0.001  # Before the very first ratings.
