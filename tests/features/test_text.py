import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kinlearn.features.characters import alphabet
from kinlearn.features.terms import KIND_SHIFT, PHRASE, SPELLING, WORD, TermRules
from kinlearn.features.tfidf import LENGTH_POWER, TextVectorizer


def hashes(text, kind=None):
    found = TermRules().find([text]).hashes
    return (found if kind is None else found[found >> KIND_SHIFT == kind]).tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Wheat PRICES", "wheat prices"),
        ("ＡＢＣ ｶﾀｶﾅ", "abc カタカナ"),
        ("cafe\u0301", "caf\u00e9"),
        ("don’t", "don't"),
        ("شُكْرًا", "شكرا"),
        ("שָׁלוֹם", "שלום"),
        ("Stra\u00adße", "STRASSE"),
        ("a \t\r\n b", "a b"),
        ("ΟΔΟΣ", "οδος"),
    ],
)
def test_spellings_of_one_text_give_the_same_terms(one, other):
    assert hashes(one) == hashes(other)


@pytest.mark.parametrize(
    ("one", "other"), [("error 404", "error 500"), ("le café", "le cafe"), ("ещё раз", "еще раз")]
)
def test_accents_and_digits_change_only_a_words_exact_spelling(one, other):
    differing = set(hashes(one)) ^ set(hashes(other))
    assert differing and {term >> KIND_SHIFT for term in differing} == {SPELLING}


@pytest.mark.parametrize("signed", [False, True])
def test_the_hash_is_the_one_that_python_integers_give(signed):
    def stir(state, bits):
        return (state ^ (state - (state >> 63 << 64) * signed) >> bits) % 2**64

    for word in ("a", "wheat", "пшеница", "zzzzzzzzzzzz"):
        state = 0
        for letter in word:
            state = (state ^ ord(letter)) * 0x100000001B3 % 2**64
        expected = stir(stir(state, 29) * 0x2545F4914F6CDD1D % 2**64, 32) % 2**60
        assert TermRules(signed_shifts=signed).find([word]).hashes[0] == expected


def test_words_and_phrases_are_those_of_a_regular_expression():
    text = "the cat, the dog; the cat! a dog the cat"
    words = re.findall(r"\w+|\S", text)
    pairs = list(zip(words, words[1:], strict=False))  # noqa: RUF007
    assert sorted(Counter(hashes(text, WORD)).values()) == sorted(Counter(words).values())
    assert sorted(Counter(hashes(text, PHRASE)).values()) == sorted(Counter(pairs).values())


@pytest.mark.parametrize(
    ("word", "sentence"), [("売上高", "当期の売上高は増加"), ("ข้าว", "ราคาข้าวสูง")]
)
def test_a_word_is_found_in_text_without_spaces(word, sentence):
    assert len(hashes(word, PHRASE)) >= 3
    assert set(hashes(word, PHRASE)) <= set(hashes(sentence, PHRASE))


def test_japanese_words_pair_up_across_any_particle():
    shared = set(hashes("米の値", PHRASE)) & set(hashes("米が値", PHRASE))
    assert len(shared) == 1
    assert not shared & set(hashes("値が米", PHRASE))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=40), min_size=1, max_size=6))
def test_weights_follow_the_formula_for_any_text(texts):
    vectorizer = TextVectorizer().fit(texts)
    X = vectorizer.transform(texts).toarray()
    for text, row in zip(texts, X, strict=True):
        counts = Counter(hashes(text))
        raw = np.array([1 + np.log(counts[h]) if h in counts else 0 for h in vectorizer.hashes_])
        raw = raw * vectorizer.weights_
        assert row == pytest.approx(raw / (np.linalg.norm(raw) or 1) ** LENGTH_POWER, rel=1e-3)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text("aeßİ１①…ｶﾞかが\u3099米豈\u0301\u0323\u00adㄱㅏ가\u11a8ோ\u0bbe😀𝐀 ") | st.text())
def test_a_text_has_the_terms_of_its_normal_form(text):
    normal = alphabet(True).normalise(text)
    assume(normal == alphabet(True).normalise(normal))
    assert hashes(text) == hashes(normal)


def test_terms_are_counted_once_for_each_text_that_has_them(corpus):
    texts = corpus.texts[:2100]
    counts = Counter(term for text in texts for term in set(hashes(text)))
    vectorizer = TextVectorizer().fit(texts)
    assert vectorizer._counts.tolist() == [counts[term] for term in vectorizer.hashes_.tolist()]


def test_a_row_does_not_depend_on_its_batch():
    texts = [f"word{'abcdefg'[n % 7]} and {'xyz'[n % 3]}" for n in range(2500)]
    vectorizer = TextVectorizer(max_terms=20).fit(texts)
    X = vectorizer.transform(texts)
    assert X.shape == (2500, 20)
    assert (X[[2400]] != vectorizer.transform(texts[2400:2401])).nnz == 0
    assert vectorizer.transform(["", "qqq", "\ud800"]).nnz == 0
