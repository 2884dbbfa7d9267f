import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.datasets import load
from evalcore.models.encoders import FAST, embed
from evalcore.models.vectors import unit
from evalcore.workspace.topics.clustering import (
    LANDMARKS,
    UNRELATED,
    find_themes,
    find_topics,
    map_coordinates,
    sketch,
)


def test_finds_busy_and_rare_topics_without_being_told_how_many(blobs):
    vectors, truth = blobs(400, 100, 40, 15, 10, 10)
    assert adjusted_mutual_info_score(truth, find_topics(vectors)) == pytest.approx(1)


@pytest.mark.parametrize(("count", "found"), [(1, 1), (4, 4), (500, 60)])
def test_a_given_count_is_met_as_far_as_the_logs_allow(blobs, count, found):
    vectors, _ = blobs(30, 30)
    assert set(find_topics(vectors, count=count)) == set(range(found))


@pytest.mark.parametrize("rows", [0, 1, 2, 30])
def test_identical_messages_are_one_topic(rows):
    assert find_topics(unit(np.ones((rows, 8)))).tolist() == [0] * rows


def test_a_rare_topic_survives_among_more_logs_than_landmarks(blobs):
    vectors, truth = blobs(*[LANDMARKS // 2] * 8, 20)
    labels = find_topics(vectors)
    assert np.array_equal(labels == labels[-1], truth == truth[-1])


def test_a_sketch_is_bounded_and_follows_its_seed(blobs):
    vectors, truth = blobs(300, 300)
    first, again, other = (sketch(vectors, seed=seed, size=50) for seed in (1, 1, 2))
    assert len(first.rows) == 50
    assert np.array_equal(truth[first.rows[first.cells]], truth)
    assert first.rows.tolist() == again.rows.tolist() != other.rows.tolist()


@pytest.mark.parametrize(("topics", "themes"), [(3, 3), (8, 5), (200, 12)])
def test_themes_are_few_enough_for_a_chart(blobs, topics, themes):
    centres, _ = blobs(topics, noise=0.9)
    assert len(set(find_themes(centres, np.full(topics, 10)))) == themes


def test_a_topic_never_shares_a_theme_with_unrelated_ones(blobs):
    centres, truth = blobs(*[5] * 12, 1, 1, 1)
    themes = find_themes(centres, np.array([100] * 60 + [5, 5, 900]))
    for theme in set(themes) - {UNRELATED}:
        assert len(set(truth[themes == theme])) == 1
    assert themes[-1] != UNRELATED


def test_related_topics_share_a_theme(blobs):
    centres, truth = blobs(*[6] * 10)
    themes = find_themes(centres, np.full(len(centres), 10))
    assert all(len(set(truth[themes == theme])) == 1 for theme in themes)


@pytest.mark.parametrize("sizes", [(1,), (20, 1), (20,) * 8])
def test_the_map_keeps_a_topic_together(blobs, sizes):
    vectors, truth = blobs(*sizes)
    centres = unit(np.stack([vectors[truth == t].mean(axis=0) for t in range(len(sizes))]))
    places = map_coordinates(vectors, truth, centres, seed=0)
    islands = np.stack([places[truth == t].mean(axis=0) for t in range(len(sizes))])
    nearest = np.linalg.norm(places[:, None] - islands, axis=2).argmin(axis=1)
    assert np.isfinite(places).all()
    assert np.mean(nearest == truth) > 0.8


@pytest.mark.usefixtures("public_data")
@pytest.mark.model
def test_topics_agree_with_the_intents_of_banking77(tmp_path):
    rows = [row for row in load("banking77") if row.split == "test"]
    labels = find_topics(embed([row.text for row in rows], FAST, tmp_path))
    assert adjusted_mutual_info_score([row.label for row in rows], labels) > 0.76
