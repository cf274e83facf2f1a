import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from kinlearn import InputError
from kinlearn.data.labels import LabelCodec

MATRIX = np.array([[1, 0], [1, 1], [0, 0]])


@pytest.mark.parametrize(
    ("Y", "form"),
    [
        (MATRIX, "matrix"),
        (MATRIX.tolist(), "matrix"),
        (sparse.csr_array(MATRIX), "sparse"),
        (pd.DataFrame(MATRIX, columns=["a", "b"]), "frame"),
        ([["a"], ["b", "a"], []], "lists"),
        (pd.Series([{"a"}, ("a", "b"), []]), "lists"),
    ],
)
def test_every_form_gives_the_same_matrix_and_comes_back(Y, form):
    codec = LabelCodec()
    assert (codec.fit_encode(Y) == MATRIX).all()
    assert codec.form_ == form
    again = LabelCodec()
    assert (again.fit_encode(codec.decode(MATRIX > 0)) == MATRIX).all()
    assert again.form_ == form


def test_classes_come_back_as_they_were():
    codec = LabelCodec()
    assert codec.decode(codec.fit_encode(["猫", "a, b", "猫"])).tolist() == ["猫", "a, b", "猫"]
    assert not codec.multilabel_


def test_labels_are_aligned_by_name():
    codec = LabelCodec().fit([["a"], ["b", "c"]])
    matrix, unseen = codec.align([["new", "c"], ["a"]])
    assert matrix.astype(int).tolist() == [[0, 0, 1, 1], [1, 0, 0, 0]]
    assert unseen == ["new"]


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        (["a", None], "row 1 has no class"),
        (["a", np.nan], "row 1 has no class"),
        ([["a"], "b"], "other rows hold lists"),
        ([[], []], "No row has a label"),
        (np.array([[0, 2], [1, 0]]), "only 0 and 1"),
    ],
)
def test_bad_targets_are_explained(Y, message):
    with pytest.raises(InputError, match=message):
        LabelCodec().fit(Y)
