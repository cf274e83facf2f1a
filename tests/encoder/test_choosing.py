import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants as hub
import numpy as np
import pytest

import kinlearn as kl
from kinlearn.core.progress import reporting
from kinlearn.features.encoder.language import suitable_encoder
from kinlearn.features.encoder.source import ENGLISH, MULTILINGUAL, REVISIONS, find_source
from kinlearn.io.demo_data import generate_corpus
from kinlearn.multilabel.learners import text


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("My card has not arrived, and I would like to know where it is.", ENGLISH),
        (
            "The café in São Paulo was closed when we got there, so we went back to the hotel.",
            ENGLISH,
        ),
        ("Meine Karte ist noch nicht angekommen, was kann ich tun?", MULTILINGUAL),
        ("No me ha llegado la tarjeta y quiero saber donde esta.", MULTILINGUAL),
        ("Kartu saya belum sampai dan saya tidak tahu di mana.", MULTILINGUAL),
        ("Моя карта до сих пор не пришла.", MULTILINGUAL),
        ("カードがまだ届いていません。", MULTILINGUAL),
        ("4411-0032 X9 77/12 0x3F", None),
        ("", None),
    ],
)
def test_the_language_chooses_the_encoder(sentence, expected):
    assert suitable_encoder([sentence]) == expected


def test_made_up_words_get_no_encoder():
    assert suitable_encoder(generate_corpus(300).texts) is None


@pytest.fixture
def auto(monkeypatch, tmp_path):
    """Let `encoder="auto"` choose as it does for users, with an empty cache."""
    monkeypatch.setattr(text, "suitable_encoder", suitable_encoder)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def requests(auto, tiny, monkeypatch):
    """Serve the tiny encoder in place of Hugging Face, and list what is asked of it."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            file = tiny / self.path.split("/", 5)[5]
            content = file.read_bytes() if file.exists() else b""
            content += b" " * 3_000_000 * (file.name == "tokenizer.json")
            self.send_response(200 if content else 404)
            self.send_header("ETag", sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", REVISIONS[ENGLISH])
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = (
            f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        )
        monkeypatch.setattr(hub, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(hub, "HF_HUB_OFFLINE", False)
        yield asked
        server.shutdown()


def test_a_download_is_pinned_reported_and_made_once(requests, monkeypatch, capfd):
    reports = []
    with reporting(lambda *report: reports.append(report)):
        source = find_source(ENGLISH)
    assert all(f"/resolve/{REVISIONS[ENGLISH]}/" in path for path in requests)
    assert ("Downloading all-MiniLM-L6-v2 (3 MB)", 3, 3) in reports
    assert capfd.readouterr() == ("", "")
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    assert find_source(ENGLISH) == source


def test_auto_keeps_the_encoder_only_if_held_out_rows_gain(requests, make_texts):
    texts, labels = make_texts(60)
    assert kl.TextClassifier(random_state=0).fit(texts, labels).encoder_.name == ENGLISH
    unrelated = np.random.default_rng(0).permutation(labels)
    assert kl.TextClassifier(random_state=0).fit(texts, unrelated).encoder_ is None


def test_much_text_is_left_to_the_words_with_a_note(requests, make_texts, monkeypatch):
    monkeypatch.setitem(text.AUTO_TOKENS, ENGLISH, 100)
    model = kl.TextClassifier(random_state=0).fit(*make_texts(60))
    assert model.encoder_ is None
    assert "--effort best" in model.notes_[0]
    assert kl.TextClassifier(effort="fast").fit(*make_texts(60)).notes_ == []
    assert requests == []


def test_offline_auto_trains_on_words_and_a_named_encoder_is_an_error(
    auto, make_texts, monkeypatch
):
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    model = kl.TextClassifier(random_state=0).fit(*make_texts(60))
    assert model.encoder_ is None
    assert "could not be downloaded" in model.notes_[0]
    assert model.score(*make_texts(50, seed=1)) > 0.8
    with pytest.raises(kl.InputError, match="could not be downloaded"):
        kl.TextClassifier(encoder=ENGLISH).fit(*make_texts(60))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"effort": "most"}, "effort must be one of"),
        ({"encoder": None}, "a model's name or a folder"),
        ({"encoder": "./no/such/folder"}, "neither a folder nor"),
    ],
)
def test_bad_settings_are_refused(make_texts, settings, message):
    with pytest.raises(kl.InputError, match=message):
        kl.TextClassifier(**settings).fit(*make_texts(40))
