import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer

from graphlearn import kernels

TEXTS = ["Oil on canvas", "oil, oil and ink on paper", "Größe: 2 m", "", "Ink on paper", "..."]


def test_is_scikit_learns_tf_idf():
    rows = TfidfVectorizer(token_pattern=r"\w+").fit_transform(TEXTS)
    assert_allclose(kernels.Text().fit(TEXTS)(TEXTS), (rows @ rows.T).toarray())


def test_weights_are_repeats():
    weight = [1, 3, 2, 1, 0, 1]
    repeated = kernels.Text().fit(np.repeat(TEXTS, weight))
    assert_allclose(kernels.Text().fit(TEXTS, weight)(TEXTS), repeated(TEXTS))


def test_unseen_words_dilute_a_text_and_match_each_other():
    text = kernels.Text().fit(TEXTS)
    assert 0 < text(["oil on canvas with gold leaf"], TEXTS[:1])[0, 0] < 0.6
    assert_allclose(text(["gold leaf"], ["Leaf, gold"]), [[1.0]])


def test_words_are_found_in_other_scripts():
    texts = ["油画布", "水彩画", "किताब", "कितना", "caf\u00e9", "cafe\u0301"]
    gram = kernels.Text().fit(texts)(texts)
    assert 0 < gram[0, 1] < 1
    assert gram[2, 3] == 0
    assert gram[4, 5] == pytest.approx(1)


def test_needs_a_fit():
    with pytest.raises(NotFittedError):
        kernels.Text()(TEXTS)


def test_a_list_of_tokens_is_its_words():
    text = kernels.Text().fit([["Oil", None, "on canvas"], ["Ink"]])
    np.testing.assert_allclose(text([["Oil", "on", "canvas"]], ["oil on canvas", "ink"]), [[1, 0]])
