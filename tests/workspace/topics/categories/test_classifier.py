import numpy as np

from evalcore.workspace.topics.categories.classifier import Classifier, Features, QuestionPicker


def features_of(vectors, texts=None):
    return Features(texts or [f"t{row}" for row in range(len(vectors))], vectors, seed=0)


def test_one_example_teaches_its_cluster(blobs):
    vectors, truth = blobs(30, 30, 30)
    found = Classifier(features_of(vectors), np.array([0, 30]), np.array([7, 9])).predict(2)
    assert found.classes[:60, 0].tolist() == [7] * 30 + [9] * 30
    assert found.scores[truth == 2, 0].max() < 0.2 < found.scores[truth < 2, 0].min()


def test_spelling_decides_where_meaning_cannot(blobs):
    vectors, _ = blobs(3, noise=0)
    features = features_of(vectors, ["protein powder", "hair oil", "protien powdr"])
    assert Classifier(features, np.arange(2), np.array([1, 2])).predict(1).classes[2, 0] == 1


def test_leaving_one_out_equals_fitting_without_it(blobs):
    vectors, truth = blobs(6, 6, 6, noise=1.2)
    features, rows = features_of(vectors), np.arange(18)
    left_out = Classifier(features, rows, truth).leave_one_out()
    for row in rows:
        refitted = Classifier(features, np.delete(rows, row), np.delete(truth, row)).predict(1)
        assert np.isclose(refitted.scores[row, 0], left_out.scores[row, 0], atol=1e-3)


def test_questions_go_to_each_unknown_cluster_before_any_gets_a_second(blobs):
    vectors, truth = blobs(200, 40, 10, 10, noise=0.4)
    picker, asked = QuestionPicker(features_of(vectors), (truth != 1).astype(np.float32)), []
    for _ in range(3):
        asked.append(picker.ranked()[0])
        picker.ask(asked[-1])
    assert sorted(truth[asked]) == [0, 2, 3]
