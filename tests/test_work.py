import datasets
import numpy as np
import pytest

import fastproto as fp


def gaussian_work(algorithm, leaf_size=None, k=1):
    X, Q = np.random.default_rng(0).standard_normal((2, 1000, 2))
    return fp.Index(X, algorithm=algorithm, leaf_size=leaf_size).work(Q, k=k)


def test_at_most_the_papers_61_distances_a_query():
    work = gaussian_work("ball_tree", leaf_size=8)
    assert work.queries == 1000
    assert 1 <= work.distances / work.queries <= 61


@pytest.mark.parametrize("rule", ["rule_one", "rule_two", "rule_four"])
def test_each_rule_prunes(rule):
    assert getattr(gaussian_work("ball_tree", leaf_size=64), rule) > 0


def test_rule_three_prunes_from_inside_a_hollow_node():
    shell = np.random.default_rng(0).standard_normal((3000, 3))
    shell /= np.linalg.norm(shell, axis=1, keepdims=True)
    X = np.vstack([shell, shell / 100])
    assert fp.Index(X, algorithm="ball_tree", leaf_size=8).work(X).rule_three > 0


def test_brute_force_measures_every_pair():
    work = gaussian_work("brute")
    assert work.distances >= 1000 * 1000
    assert (work.rule_one, work.rule_two, work.rule_three, work.rule_four) == (0, 0, 0, 0)


@pytest.mark.parametrize("algorithm", ["ball_tree", "kd_tree"])
def test_more_neighbours_cost_more(algorithm):
    costs = [gaussian_work(algorithm, leaf_size=16, k=k).distances for k in (1, 30, 1000)]
    assert costs[0] < costs[1] < 1000 * 1000 <= costs[2]


@pytest.mark.parametrize("kind", ["uniform", "clustered", "wild_row", "large_offset"])
def test_the_screen_leaves_few_exact_distances(kind):
    X, Q = datasets.split(kind, 3000, 100, 96)
    work = fp.Index(X, algorithm="brute").work(Q, k=5)
    assert work.screened >= 3000 * 100
    assert 5 * 100 <= work.distances < work.screened / 10


def test_small_clusters_get_leaves_of_their_own():
    X, Q = datasets.split("clustered", 10_000, 100, 768)  # 50 of about 200 rows
    work = fp.Index(X).work(Q)
    assert work.screened < 100 * 1500
    assert work.scanned < 100 * 25


def test_counts_do_not_pile_up_between_calls():
    index = fp.Index(datasets.make("uniform", 500, 3), n_jobs=1)
    assert index.work(k=2) == index.work(k=2)
