import io

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

HEADER = """% a comment
@relation 'tiny: -C 2'
@attribute first {0,1}
@attribute 'second one' {1,0}
@attribute\tsize\tinteger
@attribute code {3,1,2}
@attribute last {0,1}
@data
"""
DENSE = HEADER + "1,0,2.5,1,0\n% between rows\n0,1,?,3,1\n"
SPARSE = HEADER + "{0 1,1 0,2 2.5,3 1}\n{2 ?,4 1}\n"


@pytest.mark.parametrize("content", [DENSE, SPARSE])
def test_arff_with_mekas_labels(read, content):
    data = read(content, "tiny.arff")
    assert data.y.to_dict("list") == {"first": [1, 0], "second one": [0, 1]}
    np.testing.assert_array_equal(data.X["size"], [2.5, np.nan])
    assert data.X["code"].tolist() == ["1", "3"]
    assert data.X["last"].tolist() == [0, 1]


@pytest.mark.parametrize("content", [DENSE, SPARSE])
def test_mulans_label_file_wins(read, write, content):
    labels = '<label name="last"><label name="first"/></label>'
    write(f'<labels xmlns="http://mulan.sourceforge.net/labels">{labels}</labels>', "tiny.xml")
    assert read(content, "tiny-train.arff").y.to_dict("list") == {"first": [1, 0], "last": [0, 1]}


def test_plain_arff_ends_with_its_class_and_a_bad_row_is_named(read, refusal):
    assert read(DENSE.replace(": -C 2", ""), "tiny.arff").y.tolist() == [0, 1]
    assert "line 12: '' in label column" in refusal(DENSE + "?,0,2,1,0\n", "tiny.arff")
    assert "line 12" in refusal(DENSE + "1,0,2\n", "tiny.arff")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_matches_what_scikit_learn_wrote(read, zero_based):
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 9, (30, 6)) / 4 * (rng.random((30, 6)) < 0.6)
    Y, stream = rng.random((30, 3)) < 0.5, io.BytesIO()
    dump_svmlight_file(
        X, Y.astype(int), stream, multilabel=True, zero_based=zero_based, comment="x"
    )
    data = read(stream.getvalue(), "data")
    np.testing.assert_array_equal(data.X.toarray(), X)
    assert data.y == [[str(label) for label in np.flatnonzero(row)] for row in Y]


def test_libsvm_classes_and_faults(read, refusal):
    assert read("+1 1:2 \n-1 2:3 \n", "data").y.tolist() == [1, -1]
    assert "line 2" in refusal("1 1:2\n0 2:x\n", "data")
    assert "10,000,000" in refusal("1 1:2\n0 99999999999:1\n", "data")


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


def test_numpy_arrays(read, refusal):
    X, Y = np.arange(6.0).reshape(3, 2), np.array([[1, 0], [1, 1], [0, 0]])
    data = read(saved(np.savez, X=X, y=np.array(["a", "b", "a"])), "data.npz")
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), ["a", "b", "a"])
    assert read(saved(np.savez, X=X, Y=Y), "data.npz").y.to_numpy().tolist() == Y.tolist()
    data = read(saved(np.save, X), "data.npy", label="x0")
    assert (data.X.tolist(), data.y.tolist()) == ([[1], [3], [5]], [0, 2, 4])
    data = read(saved(sparse.save_npz, sparse.csr_array(X)), "data.npz")
    assert data.X.toarray().tolist() == X.tolist()
    assert "3 rows" in refusal(saved(np.savez, X=X, y=np.zeros(2)), "data.npz")
    assert "numbers or strings" in refusal(saved(np.save, np.array([{}], object)), "data.npy")
