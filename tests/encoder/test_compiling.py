import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from kinlearn import InputError, TextClassifier
from kinlearn.features.encoder.graph import Graph
from kinlearn.features.encoder.pretrained import load_pretrained
from kinlearn.features.encoder.source import ENGLISH, find_source


def compiled(name):
    return load_pretrained(find_source(str(name))).encoder


def reference(folder, texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu").encode(texts, normalize_embeddings=True)


@pytest.mark.parametrize(
    ("pooling", "prompt"),
    [("mean_tokens", "about music "), ("cls_token", None), ("max_tokens", "")],
)
def test_a_folder_is_read_as_sentence_transformers_reads_it(
    make_encoder, make_texts, tmp_path, pooling, prompt
):
    folder = make_encoder(tmp_path, pooling, prompt)
    texts = [*make_texts(20)[0], "", "UNKNOWN words, and Capitals: FRUIT", "fruit of " * 40]
    np.testing.assert_allclose(compiled(folder).vectors(texts), reference(folder, texts), atol=3e-3)


@pytest.mark.parametrize("kind", ["distilbert", "mpnet", "xlm-roberta", "albert"])
def test_other_architectures_compile_and_tune(tiny, make_texts, tmp_path, kind):
    from transformers import AutoConfig, AutoModel, set_seed

    set_seed(0)
    sizes = {"hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 3, "vocab_size": 99}
    config = AutoConfig.for_model(kind, **sizes, intermediate_size=128, hidden_dim=128)
    AutoModel.from_config(config).save_pretrained(folder := shutil.copytree(tiny, tmp_path / kind))
    texts, labels = make_texts(10)
    model = TextClassifier(encoder=folder, random_state=0).fit(texts, labels)
    np.testing.assert_allclose(model.encoder_.vectors(texts), reference(folder, texts), atol=3e-3)
    assert model.tuned_ is not None
    assert model.score(texts, labels) == 1


def test_the_english_encoder_matches_sentence_transformers_in_any_batch():
    try:
        folder = find_source(ENGLISH).folder
    except InputError:
        pytest.skip("needs Hugging Face, or the model in its cache")
    texts = ["Where is my card?", "Where is my parcel?", "Oil prices fell sharply.", "café ☕", ""]
    texts.append("The committee will meet again next week to discuss the budget. " * 8)
    encoder = compiled(ENGLISH)
    vectors = encoder.vectors(texts)
    assert (vectors * reference(folder, texts)).sum(axis=1).min() > 0.99
    np.testing.assert_allclose(np.vstack([encoder.vectors([t]) for t in texts]), vectors, atol=1e-6)
    assert sum(a.nbytes for a in (encoder.embeddings_, encoder.lower_.content)) < 21e6


def test_any_string_can_be_read(model):
    vectors = model.encoder_.vectors(
        ["\ud83d fruit", "\0", " " * 1000 + "fruit", "fruit", "x" * 10**6]
    )
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(vectors[2], vectors[3])


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "No model.safetens"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "cannot be used"),
        (lambda f: (f / "config.json").write_text("{"), "not valid JSON"),
        (lambda f: edit(f / "config.json", lambda c: c | {"num_hidden_layers": 4}), "lacks the w"),
        (
            lambda f: edit(f / "config.json", lambda c: c | {"auto_map": {"AutoModel": "own.Net"}}),
            "code of its own",
        ),
        (lambda f: edit(f / "modules.json", lambda m: [*m, {"type": "a.Dense"}]), "Dense stage"),
        (
            lambda f: edit(f / "1_Pooling/config.json", lambda c: {"pooling_mode": "lasttoken"}),
            "pools by lasttoken",
        ),
    ],
)
def test_an_unusable_folder_is_refused(tiny, tmp_path, spoil, message):
    spoil(folder := shutil.copytree(tiny, tmp_path / "copy"))
    with pytest.raises(InputError, match=message):
        compiled(folder)


def graph_of(node, *tensors):
    ends = [[helper.make_tensor_value_info(name, 1, [2])] for name in ("input", "output")]
    graph = helper.make_graph([node], "test", *ends, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return Graph(np.frombuffer(model.SerializeToString(), dtype=np.uint8))


def test_a_graph_may_only_compute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ones, add = np.ones(2, dtype=np.float32), helper.make_node("Add", ["input", "w"], ["output"])
    assert graph_of(add, numpy_helper.from_array(ones, "w"))(ones).tolist() == [2, 2]

    ones.tofile("numbers")
    outside = onnx.TensorProto(name="w", dims=[2], data_type=1, data_location="EXTERNAL")
    outside.external_data.add(key="location", value="numbers")
    for parts in ([add, outside], [helper.make_node("Constant", [], ["output"], value=outside)]):
        with pytest.raises(InputError, match="outside itself"):
            graph_of(*parts)(ones)
    with pytest.raises(InputError, match="operator 'Loop'"):
        graph_of(helper.make_node("Loop", ["input"], ["output"]))(ones)
    with pytest.raises(InputError, match="damaged"):
        Graph(np.full(9, 255, dtype=np.uint8))(ones)
