import numpy as np
import pandas as pd
import pytest

from kinlearn import InputError
from kinlearn.features.columns import ColumnEncoder

FRAME = pd.DataFrame({"size": [1, None, 3, 8], "colour": ["red", "red", "blue", "blue"]})


def test_gaps_are_filled_and_flagged_and_categories_spread_out():
    columns = ColumnEncoder().fit(FRAME)
    assert columns.table_names_ == ["size", "size is empty", "colour=blue", "colour=red"]
    expected = [[1, 0, 0, 1], [3, 1, 0, 1], [3, 0, 1, 0], [8, 0, 1, 0]]
    assert columns.transform(FRAME).tolist() == expected
    assert columns.sources_.tolist() == [0, 0, 1, 1]


def test_columns_are_matched_by_name_and_new_values_are_no_category():
    later = pd.DataFrame({"extra": [0], "colour": ["green"], "size": [5]})
    assert ColumnEncoder().fit(FRAME).transform(later).tolist() == [[5, 0, 0, 0]]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (FRAME[["colour"]], "no column 'size'"),
        (FRAME.assign(size="big"), "'big' in column 'size'"),
        (FRAME.assign(size=np.inf), "'inf' in column 'size'"),
        (FRAME[:0], "empty"),
    ],
)
def test_unusable_rows_are_explained(later, message):
    with pytest.raises(InputError, match=message):
        ColumnEncoder().fit(FRAME).transform(later)


def test_kinds_are_inferred():
    frame = pd.DataFrame(
        {
            "review": [f"this is review {'ab' * n}" for n in range(30)],
            "感想": [f"とても良い商品{'で' * n}す" for n in range(30)],
            "city": ["New York", "San José", "Oslo"] * 10,
            "sold": [True, False] * 15,
            "day": pd.date_range("2020-01-01", periods=30),
        }
    )
    assert ColumnEncoder().fit(frame).kinds_ == ["text", "text", "category", "number", "date"]


def test_a_sparse_frame_stays_sparse():
    frame = pd.DataFrame(np.eye(3), columns=list("abc")).astype(pd.SparseDtype(float, 0.0))
    X = ColumnEncoder().fit_transform(frame)
    assert X.nnz == 3
    assert (X.toarray() == np.eye(3)).all()
