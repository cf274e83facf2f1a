import json

import numpy as np
import pytest

import kinlearn as kl

TOPICS = ["fruit", "metal", "sport", "music"]
FILLERS = ["the", "a", "of", "and", "is", "my", "about", "some", "please", "today"]
SYNONYMS = {topic: [topic[0] + topic[2] + c for c in "abcdefghijkl"] for topic in TOPICS}


def write_encoder(folder, pooling="mean_tokens", prompt=None):
    """Save a tiny sentence-transformers model that knows which made-up words mean the same."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *TOPICS]
    words += [word for group in SYNONYMS.values() for word in group]
    numbers = {word: number for number, word in enumerate(words)}
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    model = BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=3, **sizes))
    table = model.get_input_embeddings().weight.data
    for topic, group in SYNONYMS.items():
        table[[numbers[word] for word in (topic, *group)]] += 0.1 * torch.randn(64)
    model.save_pretrained(folder)
    BertTokenizer(vocab=numbers).save_pretrained(folder)
    stages = [("", "Transformer"), ("1_Pooling", "Pooling")]
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (path, kind) in enumerate(stages)
    ]
    flags = {"pooling_mode_mean_tokens": False, f"pooling_mode_{pooling}": True}
    files = {
        "modules.json": modules,
        "1_Pooling/config.json": {"word_embedding_dimension": 64, **flags},
        "sentence_bert_config.json": {"max_seq_length": 24},
    }
    if prompt:
        settings = {"prompts": {"topic": prompt}, "default_prompt_name": "topic"}
        files["config_sentence_transformers.json"] = settings
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def write_texts(n_rows, seen=True, most_topics=1, seed=0):
    """Return texts and their topics. Unseen texts use only synonyms that seen ones never do."""
    rng, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(n_rows):
        topics = rng.choice(TOPICS, rng.integers(1, most_topics + 1), replace=False).tolist()
        words = [rng.choice(SYNONYMS[t][:6] if seen else SYNONYMS[t][6:]) for t in topics]
        texts.append(" ".join(rng.permutation([*words, *rng.choice(FILLERS, rng.integers(3, 9))])))
        labels.append(sorted(topics) if most_topics > 1 else topics[0])
    return texts, labels


@pytest.fixture(scope="session")
def make_encoder():
    return write_encoder


@pytest.fixture(scope="session")
def make_texts():
    return write_texts


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def model(tiny):
    return kl.TextClassifier(encoder=tiny, random_state=0).fit(*write_texts(80, most_topics=2))
