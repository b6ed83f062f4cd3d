"""What a question fits is kept, in memory and in every copy."""

import pickle

import numpy as np
import pytest

import graphlearn as gl
from graphlearn.networks import fit_decoder
from graphlearn.networks.encoding import Schema


def everything(network, records):
    answers = [network.predict_proba(records, "kind"), network.predict_interval(records, "height")]
    answers += [network.rank(records, name).scores for name in records]
    answers += [network.predict(records, "shape"), network.confidence(records, "name")]
    answers += [network.embed(records), *network.contributions(records, "kind").values()]
    filled = network.impute({"colour": records["colour"]}, min_confidence=0)
    return np.column_stack([*answers, *network.audit(records).values(), filled["height"]])


@pytest.fixture(params=["file", "pickle"])
def copy(request, tmp_path):
    def through_a_file(network):
        gl.save(network, tmp_path / "model")
        return gl.load(tmp_path / "model")

    return through_a_file if request.param == "file" else lambda n: pickle.loads(pickle.dumps(n))


@pytest.fixture
def forbid_fitting(monkeypatch):
    """Every decoder is fitted from the features of the sample, which has 90 records."""
    encode = Schema.encode_columns

    def only_questions(self, columns):
        assert len(columns[0]) != 90, "the sample was encoded again"
        return encode(self, columns)

    return lambda: monkeypatch.setattr(Schema, "encode_columns", only_questions)


def test_a_copy_answers_what_was_asked_before_without_fitting(make, flowers, copy, forbid_fitting):
    network, new = make(max_rank=6).fit(flowers(90)), flowers(7, seed=1)
    expected = everything(network, new)
    twin = copy(network)
    forbid_fitting()
    np.testing.assert_array_equal(everything(twin, new), expected)


def test_a_decoder_can_be_fitted_ahead_and_the_others_wait(make, flowers, copy, forbid_fitting):
    network, new = make(max_rank=6).fit(flowers(90)), flowers(7, seed=1)
    fit_decoder(network, "kind")
    twin = copy(network)
    forbid_fitting()
    np.testing.assert_array_equal(twin.predict(new, "kind"), network.predict(new, "kind"))
    with pytest.raises(AssertionError, match="encoded again"):
        twin.predict(new, "height")


def test_a_stream_that_goes_on_drops_its_decoders(flowers, copy):
    first, second, new = flowers(90), flowers(60, seed=2), flowers(7, seed=1)
    asked = gl.PerceptronNetwork(max_rank=6).partial_fit(first)
    everything(asked, new)
    plain = gl.PerceptronNetwork(max_rank=6).partial_fit(first).partial_fit(second)
    np.testing.assert_array_equal(
        everything(copy(asked).partial_fit(second), new), everything(plain, new)
    )
