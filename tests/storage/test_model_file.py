import errno
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import kinlearn as kl
from kinlearn.features.numbers import NumberBlock
from kinlearn.storage import model_file

SAVED = Path(__file__).parent / "format1"
EXPECTED = json.loads((SAVED / "expected.json").read_text())
seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("name", EXPECTED)
def test_models_saved_earlier_answer_as_they_did_and_save_again(name, tmp_path):
    (_, rows), (method, expected) = EXPECTED[name].items()
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows
    model = kl.load(SAVED / f"{name}.kin")
    answer = getattr(model, method)(rows)
    np.testing.assert_allclose(answer, expected, atol=1e-5)
    kl.save(model, tmp_path / "again.kin")
    np.testing.assert_array_equal(getattr(kl.load(tmp_path / "again.kin"), method)(rows), answer)


@settings(seeded, max_examples=15)
@given(
    seed=st.integers(0, 999),
    names=st.lists(st.text('aé日, \n"', min_size=1), min_size=2, max_size=4, unique=True),
    order=st.sampled_from("CF"),
    several=st.booleans(),
)
def test_a_loaded_model_predicts_identically(tmp_path, seed, names, order, several):
    X = np.asarray(np.random.default_rng(seed).normal(size=(24, 3)), order=order)
    y = [names[row % len(names) :][:2] if several else names[row % len(names)] for row in range(24)]
    model = kl.MetricKNN(kl.MMC(), random_state=seed).fit(X, y)
    kl.save(model, tmp_path / "model.kin")
    loaded = kl.load(tmp_path / "model.kin")
    assert list(loaded.predict(X + 0.1)) == list(model.predict(X + 0.1))
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))


@seeded
@given(share=st.floats(0, 0.9999), bit=st.integers(0, 7), cut=st.booleans())
def test_a_cut_or_a_flipped_bit_is_noticed(write, share, bit, cut):
    content = bytearray((SAVED / "knn.kin").read_bytes())
    place = int(share * len(content))
    content[place] ^= 1 << bit
    with pytest.raises(kl.InputError, match=r"damaged|not a kinlearn model|newer format"):
        kl.load(write(bytes(content[:place] if cut else content)))


@pytest.mark.parametrize(
    "content",
    [b"", b"text,label\n", pickle.dumps(print), safetensors.numpy.save({}, {"format": "pt"})],
)
def test_a_foreign_file_is_named_as_such(write, content):
    with pytest.raises(kl.InputError, match="not a kinlearn model"):
        kl.load(write(content))


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        kl.save(kl.load(SAVED / "mmc.kin"), tmp_path / "new.kin")
    with pytest.raises(kl.InputError, match="Upgrade kinlearn"):
        kl.load(tmp_path / "new.kin")


@pytest.mark.parametrize("name", ["Popen", "os.system", "load"])
def test_only_kinlearns_own_classes_are_built(tmp_path, monkeypatch, name):
    tree = {"type": "object", "tag": name, "fields": {}}
    monkeypatch.setattr(model_file, "pack", lambda parts: ([tree, None], {}))
    kl.save(kl.load(SAVED / "mmc.kin"), tmp_path / "odd.kin")
    with pytest.raises(kl.InputError, match="unknown tag"):
        kl.load(tmp_path / "odd.kin")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_model_and_no_litter(write, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    path = write(b"the old model", "model.kin")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((kl.InputError, KeyboardInterrupt)):
        kl.save(kl.load(SAVED / "mmc.kin"), path)
    assert path.read_bytes() == b"the old model"
    assert list(path.parent.iterdir()) == [path]


def test_an_unfitted_or_foreign_estimator_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        kl.save(kl.MMC(), tmp_path / "model.kin")
    with pytest.raises(TypeError, match="Only kinlearn's estimators"):
        kl.save({}, tmp_path / "model.kin")


def test_saving_a_loaded_model_loses_nothing(tmp_path, write):
    rows = "".join(f"r{n};{n % 7},5;{'ab'[n % 7 > 3]}\n" for n in range(40))
    model = kl.train(write(f"key;size;kind\n{rows}"), "mmc", label="kind", id="key")
    kl.save(model, tmp_path / "one.kin")
    kl.save(kl.load(tmp_path / "one.kin"), tmp_path / "two.kin")
    reading = kl.load(tmp_path / "two.kin").columns_.schema_.reading
    assert reading == model.columns_.schema_.reading and reading.row_names[:2] == ["r0", "r1"]
    assert (reading.labels, reading.conventions) == (["kind"], {"size": ","})


def test_a_datasets_reading_is_saved_without_changing_the_model(tmp_path, read):
    data = read("size,kind\n" + "1,a\n2,b\n" * 4, label="kind")
    kl.save(model := kl.MMC().fit(data.X, data.y), tmp_path / "m.kin", data.reading)
    assert kl.load(tmp_path / "m.kin").columns_.schema_.reading.labels == ["kind"]
    assert model.columns_.schema_.reading.labels == []


def test_millions_of_row_names_stay_out_of_the_header(tmp_path):
    model, names = kl.load(SAVED / "knn.kin"), [f"id-{n}" for n in range(2_000_000)]
    model.columns_.schema_.reading.row_names = names
    kl.save(model, tmp_path / "m.kin")
    assert int.from_bytes((tmp_path / "m.kin").read_bytes()[:8], "little") < 100_000
    assert kl.load(tmp_path / "m.kin").columns_.schema_.reading.row_names == names


def test_a_missing_field_is_an_error(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(kl.MMC, "_saved", kl.MMC._saved[:-1])
        kl.save(kl.MMC().fit(np.eye(4), [0, 0, 1, 1]), tmp_path / "m.kin")
    with pytest.raises(kl.InputError, match="'mmc' lacks the field"):
        kl.load(tmp_path / "m.kin")


@pytest.mark.parametrize("change", ["hashes", "floats"])
def test_a_machine_that_computes_other_features_refuses_the_model(tmp_path, monkeypatch, change):
    kl.save(kl.load(SAVED / "branched.kin"), tmp_path / "m.kin")
    if change == "hashes":
        monkeypatch.setattr("unicodedata.normalize", lambda form, text: text[1:])
    else:
        monkeypatch.setattr(NumberBlock, "_mend", lambda self, values, columns: values * 1.001)
    with pytest.raises(kl.InputError, match="computes its features differently"):
        kl.load(tmp_path / "m.kin")
