"""The examples, run as a user runs them."""

import os
import subprocess
import sys

import pandas as pd

import shoal
from support import EXAMPLES, isolated


def output_of(*command):
    # Torch's threads spin while they wait for each other, which is slow where a core is busy.
    alone = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, *map(str, command)], env=alone, text=True)


def last_score(output):
    return float(output.split()[-1].rstrip("%"))


def score_of(*command):
    """The percentage that an example prints last."""
    return last_score(output_of(*command))


def test_sage_learns_a_generated_graph():
    assert score_of(EXAMPLES / "train_sage.py", "--runs", 1, "--epochs", 10) > 70


def test_sage_learns_cora(data):
    assert score_of(EXAMPLES / "train_sage.py", data / "cora") >= 78


def test_the_recommender_learns_movielens_and_recommends(data, tmp_path):
    folder = data / "movielens-small"
    output = output_of(
        EXAMPLES / "train_recommender.py", folder, "--epochs", 1, "--graph", tmp_path
    )
    assert last_score(output) > 70
    with shoal.open(tmp_path) as graph:
        movies = graph.nodes(type="movie")
        rows = {
            type: graph.get_features(graph.nodes(type=type), "embedding", type=type)["embedding"]
            for type in ("user", "movie")
        }
    assert (rows["user"].shape, rows["movie"].shape) == ((610, 32), (9724, 32))
    ratings = pd.read_csv(folder / "ratings.csv.gz")
    scores = pd.Series(rows["movie"] @ rows["user"][0], movies)
    best = scores.drop(ratings.movieId[ratings.userId == 1]).nlargest(5).index
    titles = pd.read_csv(folder / "movies.csv", index_col="movieId").title[best]
    assert "\n  ".join(["For user 1:", *titles]) in output


def test_relbenchs_layers_learn_retrosheet(data, tmp_path):
    for file in (data / "retrosheet").iterdir():
        if file.stem == "task":
            pd.read_parquet(file)[::8].to_parquet(tmp_path / file.name)
        else:
            (tmp_path / file.name).symlink_to(file)
    assert score_of(EXAMPLES / "train_relational.py", tmp_path) > 60


def test_text_is_embedded_once(tmp_path):
    def embed():
        command = [sys.executable, EXAMPLES / "embed_text.py", tmp_path, "pet", "says"]
        return subprocess.check_output(command, text=True)

    with shoal.open(tmp_path) as g:
        g.load_tables({"pet": {"id": [1, 2], "says": ["a dog barks", "tax law"]}}, {"pet": "id"})
    assert "2 rows" in embed()
    with shoal.open(tmp_path) as g:
        g.load_tables({"pet": {"id": [3], "says": ["the puppy is barking"]}})
    assert "1 rows" in embed()
    with shoal.open(tmp_path) as g:
        dog, law, puppy = g.get_features([1, 2, 3], "says_vector")["says_vector"]
    assert dog @ puppy > 0.5 > dog @ law


def test_the_fraud_service_ranks_frauds_first():
    assert score_of(EXAMPLES / "score_transactions.py", "--hours", 60) > 80


@isolated  # torchrun listens on every address.
def test_two_trainers_share_a_cluster(start):
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    example = EXAMPLES / "train_distributed.py", start(2).address, "--epochs", 10
    assert score_of(*torchrun, *example) > 70
