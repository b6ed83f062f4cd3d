from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphlearn import kernels
from graphlearn.kernels.strings import _subsequences


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize(("k", "sizes"), [(1, [1]), (3, [3]), ((2, 4), [2, 3, 4]), (40, [40])])
def test_spectrum_counts_grams(strings, gram_of_counts, k, sizes, normalize):
    def count(s):
        return Counter(s[i : i + size] for size in sizes for i in range(len(s) - size + 1))

    expected = gram_of_counts(count, strings[5:], strings, normalize)
    assert_allclose(kernels.Spectrum(k, normalize)(strings[5:], strings), expected)


@pytest.mark.parametrize("normalize", [True, False])
def test_positional_counts_grams_at_their_places(strings, gram_of_counts, normalize):
    def count(s):
        return Counter((i, s[i : i + size]) for size in (1, 2, 3) for i in range(len(s) - size + 1))

    expected = gram_of_counts(count, strings, strings, normalize)
    assert_allclose(kernels.Positional(3, normalize)(strings), expected)


@pytest.mark.parametrize("cell_cost", [0, 10**6], ids=["by pairs", "by features"])
@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize(("k", "decay"), [(1, 0.5), (2, 1.0), (3, 0.3)])
def test_subsequence_sums_over_all_subsequences(
    strings, gram_of_counts, monkeypatch, k, decay, normalize, cell_cost
):
    def count(s):
        weights = Counter()
        for at in combinations(range(len(s)), k):
            weights["".join(s[i] for i in at)] += decay ** (at[-1] - at[0] + 1)
        return weights

    monkeypatch.setattr(_subsequences, "_CELL_COST", cell_cost)
    expected = gram_of_counts(count, strings[5:], strings, normalize)
    assert_allclose(kernels.Subsequence(k, decay, normalize)(strings[5:], strings), expected)


@pytest.mark.parametrize("kernel", [kernels.Spectrum(), kernels.Subsequence()])
def test_strings_shorter_than_k_are_like_nothing(kernel):
    assert_allclose(kernel(["AC", "G", ""], ["AC", "G", "", "ACG"]), np.zeros((3, 4)))
    assert_allclose(kernel([""]), [[0.0]])


@pytest.mark.parametrize("kernel", [kernels.Spectrum(), kernels.Subsequence()])
def test_other_objects_are_refused(kernel):
    with pytest.raises(ValueError, match="object 1 is not a string"):
        kernel(["abc", 123])
    with pytest.raises(TypeError, match="Put it in a list"):
        kernel("abc")


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (kernels.Spectrum(k=0), "k"),
        (kernels.Spectrum(k=(4, 2)), "k"),
        (kernels.Spectrum(k=(1, 2, 3)), "k"),
        (kernels.Spectrum(normalize="no"), "normalize"),
        (kernels.Positional(k=2.5), "k"),
        (kernels.Subsequence(decay=1.5), "decay"),
    ],
)
def test_a_bad_argument_is_named(kernel, name):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        kernel(["abc"])


def test_a_long_string_is_listed_over_a_small_alphabet_and_refused_over_a_large_one():
    value = kernels.Subsequence(k=2, decay=1, normalize=False)(["a" * 100_000], ["aa"])
    assert value == 100_000 * 99_999 / 2
    long = "".join(map(chr, range(33, 133))) * 1000
    with pytest.raises(ValueError, match="100,000 letters.*limit is 20,000.*Spectrum"):
        kernels.Subsequence()([long])
    assert kernels.Spectrum()([long]) == pytest.approx(1)


@pytest.mark.parametrize("most_listed", [0, 2**16])
def test_subsequences_in_short_steps_are_the_same(strings, most_listed, monkeypatch):
    expected = kernels.Subsequence(k=2)(strings, strings[3:])
    monkeypatch.setattr("graphlearn.kernels.strings._subsequences._CELLS_A_CALL", 300)
    monkeypatch.setattr("graphlearn.kernels.strings._subsequences._MAX_LISTED", most_listed)
    np.testing.assert_allclose(kernels.Subsequence(k=2)(strings, strings[3:]), expected)
