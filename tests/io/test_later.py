import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn.io import chunks as chunking
from kinlearn.io import later
from kinlearn.io.source import FileOptions

TRAINING = "code,size,labels\n" + '007,1.5,"x, y;z"\n7,2.5,z\nNorth,0.5,w\n' * 4


@pytest.fixture
def trained(read):
    def train(content=TRAINING, name="train.csv", **flags):
        data = read(content, name, **flags)
        return kl.train(data, "mmc", n_neighbors=1)

    return train


def chunks(path, model):
    return list(later.read_chunks(path, model.columns_.schema_, FileOptions()))


def read_labelled(path, model):
    return later.read_labelled(path, model.columns_.schema_, model.labels_, FileOptions())


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("extra; SIZE ;Code\na;1,5;7\nb;1.234;007\nc;;North\n", "new.csv"),
        ('{"code": 7, "size": "1.5"}\n{"code": "007", "size": 1234}\n{"code": "North"}\n', "new"),
    ],
)
def test_cells_get_their_training_types_however_the_file_is_cut(
    trained, write, monkeypatch, content, name
):
    model = trained()
    for size, n_chunks in ((100, 1), (1, 3)):
        monkeypatch.setattr(chunking, "CHUNK_ROWS", size)
        parts = chunks(write(content, name), model)
        X = pd.concat([part.rows.to_frame() for part in parts])
        assert len(parts) == n_chunks
        assert X.fillna({"size": -1}).to_dict("list") == {
            "code": ["7", "007", "North"],
            "size": [1.5, 1234, -1],
        }
        assert np.concatenate([part.numbers for part in parts]).tolist() == [1, 2, 3]


def test_a_whole_read_joins_its_chunks(read, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 2)
    data = read(
        '{"a": 1, "label": 1}\n{"a": 2, "label": 1}\n{"a": "x", "b": 5, "label": 2}\n' * 2, "d"
    )
    assert data.X.fillna({"b": 0}).to_dict("list") == {"a": ["1", "2", "x"] * 2, "b": [0, 0, 5] * 2}
    assert read("1 1:1\n1 1:2\n2 3:1\n", "d").X.toarray().tolist() == [
        [1, 0, 0],
        [2, 0, 0],
        [0, 0, 1],
    ]


def test_a_missing_column_or_a_word_for_a_number_is_named(trained, write):
    model = trained()
    with pytest.raises(kl.InputError, match="no column 'size' that the model needs"):
        chunks(write("code,other\n7,1\n"), model)
    with pytest.raises(kl.InputError, match="line 3: 'big' in column 'size'"):
        chunks(write("code,size\n7,1\n7,big\n"), model)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('code,size,labels\n7,1,"x, y"\n7,1,\n', [["x, y"], []]),
        ("code,size,tags\n7,1,z|new\n", [["z", "new"]]),
    ],
)
def test_test_labels_are_read_in_the_light_of_the_known_ones(trained, write, content, expected):
    assert read_labelled(write(content), trained()).y == expected


def test_label_columns_are_remembered_and_matched_by_name(trained, write):
    model = trained("size,Red,Blue\n" + "1,1,0\n2,0,1\n" * 3, label=["Red", "Blue"])
    data = read_labelled(write("BLUE,red,size\nyes,no,2\n"), model)
    assert model.labels_.encode(data.y).tolist() == [[False, True]]


def test_libsvm_keeps_the_training_indices(trained, write):
    model = trained("1 0:1 2:1\n2 1:1\n" * 3, "train")
    assert chunks(write("1 1:5\n", "new"), model)[0].rows.numbers.toarray().tolist() == [[0, 5, 0]]
    assert chunks(write("1 2:5 9:1\n", "new"), model)[0].rows.numbers.toarray().tolist() == [
        [0, 0, 5]
    ]


def test_an_ignored_libsvm_index_stays_out_later(trained, write):
    model = trained("1 1:1 2:7 3:1\n2 1:2 2:8\n" * 3, "train", ignore="x2")
    assert chunks(write("1 1:5 2:6 3:4\n", "new"), model)[0].rows.numbers.toarray().tolist() == [
        [5, 4]
    ]


def test_a_model_fitted_on_an_array_takes_columns_in_order(write):
    model = kl.MetricKNN(kl.MMC(), 1).fit([[0, 1], [1, 1], [5, 0], [6, 2]], [0, 0, 1, 1])
    [chunk] = chunks(write("b,class,a\n1,0,2\n"), model)
    assert chunk.rows.numbers.tolist() == [[1, 2]]
    with pytest.raises(kl.InputError, match="found 3 columns"):
        chunks(write("a,b,c\n1,2,3\n"), model)


def test_an_unusual_label_separator_is_remembered(trained, write):
    model = trained("size,labels\n" + "1,a/b\n2,c\n" * 3, label_separator="/")
    data = read_labelled(write("size,labels\n1,c/a\n"), model)
    assert data.y == [["c", "a"]]


def test_a_model_of_one_text_takes_plain_lines(trained, write):
    model = trained("review,label\n" + "good film,a\nbad film,b\n" * 3, text="review")
    assert chunks(write("fine, really\n", "new.txt"), model)[0].rows.cells == {
        "review": ["fine, really"]
    }
    for content in ("fine\n", "fine\nreally\n"):
        with pytest.raises(kl.InputError, match="--input-format text"):
            chunks(write(content), model)
