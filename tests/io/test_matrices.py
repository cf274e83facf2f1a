import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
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


names = st.text("ab '\"\\,{}%?\t\né", min_size=1, max_size=6).filter(
    lambda text: text == text.strip()
)


def quoted(text):
    """As Weka's `Utils.quote` writes a string."""
    escapes = {"\\": "\\\\", "'": "\\'", '"': '\\"', "%": "\\%", "\t": "\\t", "\n": "\\n"}
    return f"'{text.translate(str.maketrans(escapes))}'"


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    classes=st.lists(names, min_size=2, max_size=3, unique=True),
    rows=st.lists(st.tuples(st.integers(-9, 9), names, st.integers(0, 1)), min_size=1, max_size=5),
    is_sparse=st.booleans(),
    gap=st.sampled_from([",", " , ", "\t"]),
    tail=st.sampled_from(["", " % it's a comment", ", {2.5}"]),
)
def test_whatever_weka_writes_reads_back(read, classes, rows, is_sparse, gap, tail):
    lines = ["@RELATION r", "@attribute size real", "@attribute text string"]
    lines += [
        f"@attribute {quoted('the class')} {{{gap.join(map(quoted, classes))}}} % note",
        "@data",
    ]
    for size, text, kind in rows:
        cells = [str(size), quoted(text), quoted(classes[kind])]
        given = (f"{n} {cell}" for n, cell in enumerate(cells) if (size, 1, kind)[n])
        lines.append((f"{{{gap.join(given)}}}" if is_sparse else gap.join(cells)) + tail)
    data = read("\n".join(lines), "d.arff", text="text", number="size")
    assert data.X[["size", "text"]].to_numpy().tolist() == [[size, text] for size, text, _ in rows]
    assert data.y.tolist() == [classes[kind] for *_, kind in rows]
    assert (data.weights is not None) == ("2.5" in tail)
