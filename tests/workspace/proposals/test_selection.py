from collections import Counter

import numpy as np

from evalcore.models.vectors import unit
from evalcore.workspace.proposals.selection import DUPLICATE_COSINE, CaseSelector


def picker_for(vectors, topics):
    return CaseSelector(vectors, np.ones(len(vectors), np.intp), topics, seed=0)


def test_every_topic_gets_a_case_and_rare_ones_more_than_their_share(blobs):
    vectors, topics = blobs(900, 90, 10)
    cases = Counter(topics[picker_for(vectors, topics).typical(20)].tolist())
    assert cases[0] > cases[1] > cases[2] >= 1
    assert cases[1] / 20 > 0.09


def test_with_fewer_places_than_topics_the_busiest_come_first(blobs):
    vectors, topics = blobs(8, 200, 8, 100, 8)
    assert set(topics[picker_for(vectors, topics).typical(2)]) == {1, 3}


def test_a_second_proposal_goes_where_the_first_did_not(blobs):
    vectors, topics = blobs(100, 50, 10)
    picker = picker_for(vectors, topics)
    picker.cover(vectors[[0, 100]], topics=[0, 1])
    assert topics[picker.typical(1)].tolist() == [2]


def test_repeats_are_never_picked_even_when_the_logs_run_out(blobs):
    vectors, topics = blobs(10, 10, 10, 10, 10, noise=0.1)
    picker = picker_for(vectors, topics)
    picker.cover(vectors[:1])
    picker.exclude_similar(vectors[10:11])
    picks = picker.typical(2) + picker.outliers(10) + picker.farthest(range(50), 10)
    assert sorted(topics[picks]) == [2, 3, 4]
    assert np.triu(vectors[picks] @ vectors[picks].T, 1).max() < DUPLICATE_COSINE


def test_excluded_rows_are_left_for_other_kinds(blobs):
    vectors, topics = blobs(10, noise=1)
    picker = picker_for(vectors, topics)
    picks = picker.typical(2, range(6)) + picker.outliers(10, range(6))
    assert sorted(picks) == [6, 7, 8, 9]


def test_a_small_group_hidden_in_a_busy_topic_is_the_first_outlier(blobs):
    vectors, truth = blobs(3000, 3000, 3000, 20)
    picker = picker_for(vectors, truth % 3)
    picker.typical(6)
    assert truth[picker.outliers(1)].tolist() == [3]


def test_a_text_that_many_logs_are_like_is_no_outlier(blobs):
    vectors, topics = blobs(60, 60, 2, noise=0.4)
    picker = picker_for(vectors, topics)
    assert set(topics[picker.outliers(10)]) == {2}


def test_spread_takes_unlike_candidates(blobs):
    vectors, topics = blobs(20, 20, 20)
    assert set(topics[picker_for(vectors, topics).farthest(range(60), 3)]) == {0, 1, 2}


def test_no_messages_give_no_picks():
    picker = picker_for(unit(np.empty((0, 8))), np.empty(0, np.intp))
    assert picker.typical(3) == picker.outliers(3) == picker.farthest([], 3) == []
