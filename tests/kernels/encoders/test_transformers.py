"""Real models, against the library's own way to run one object at a time."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_sample_image

import graphlearn as gl
from graphlearn import kernels
from graphlearn.kernels.encoders import _transformers
from graphlearn.kernels.encoders._images import as_picture
from graphlearn.kernels.encoders._memory import shared_memory

pytestmark = pytest.mark.pretrained

TEXTS = "sentence-transformers/all-MiniLM-L6-v2"
PROTEINS = "facebook/esm2_t6_8M_UR50D"
IMAGES = "facebook/dinov2-small"
TINY = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def library():
    import transformers

    return transformers


def unit(tensor):
    vector = tensor.detach().numpy().ravel()
    return vector / np.linalg.norm(vector)


def afresh():
    """As in a new process."""
    shared_memory.cache_clear()
    _transformers.open_model.cache_clear()


@pytest.mark.parametrize(
    ("name", "strings"),
    [
        (TEXTS, ["A dog barks.", "Größe", "Shares fell sharply after the bank's report on Monday"]),
        (PROTEINS, ["GIGKFLHSAKKFGKAFVGEIMNS", "MK", "ACDEFGHIKLMNPQRSTVWY" * 3]),
    ],
)
def test_strings_get_their_mean_token(library, name, strings):
    tokenizer = library.AutoTokenizer.from_pretrained(name)
    model = library.AutoModel.from_pretrained(name)
    states = (model(**tokenizer(s, return_tensors="pt")).last_hidden_state for s in strings)
    expected = [unit(each.mean(dim=1)) for each in states]
    assert_allclose(kernels.Pretrained(name).transform(strings), expected, atol=1e-5)


def test_a_protein_is_read_in_either_case():
    spellings = ["GIGKFLHSAKK", "gigkflhsakk", "GIGKflhsaKK"]
    upper, *others = kernels.Pretrained(PROTEINS).transform(spellings)
    assert_allclose(others, [upper, upper], atol=1e-5)


def test_the_end_of_a_long_text_counts():
    start = "The weather was mild. " * 110
    texts = [start + end * 110 for end in ("The striker scored twice. ", "The bank cut rates. ")]
    assert_allclose(kernels.Pretrained(TEXTS)(["football", "finance"], texts).argmax(1), [0, 1])


def test_images_get_the_pooled_output(library, tmp_path):
    images = [load_sample_image("china.jpg"), load_sample_image("flower.jpg")]
    as_picture(images[0]).save(tmp_path / "china.png")
    processor = library.AutoImageProcessor.from_pretrained(IMAGES, backend="pil")
    model = library.AutoModel.from_pretrained(IMAGES)
    expected = [unit(model(**processor(im, return_tensors="pt")).pooler_output) for im in images]
    found = kernels.Pretrained(IMAGES).transform([tmp_path / "china.png", images[1]])
    assert_allclose(found, expected, atol=1e-5)


def test_a_saved_network_labels_new_texts_by_their_meaning(tmp_path):
    sport = ["football", "a tennis match", "the rugby final", "golf", "a marathon", "boxing"]
    food = ["pasta", "a cheese sandwich", "tomato soup", "rice", "an apple pie", "sushi"]
    X = {"text": sport + food, "topic": ["sport"] * 6 + ["food"] * 6}
    gl.save(gl.GaussianNetwork(kernels={"text": kernels.Pretrained(TEXTS)}).fit(X), tmp_path / "m")
    afresh()
    new = {"text": ["ice hockey", "noodles"]}
    assert gl.load(tmp_path / "m").predict(new, "topic").tolist() == ["sport", "food"]


def test_a_classifier_without_a_pooler_gives_the_same_vectors_each_time(library, tmp_path):
    config = library.ViTConfig(image_size=8, patch_size=4, **TINY)
    library.ViTForImageClassification(config).save_pretrained(tmp_path)
    library.ViTImageProcessorPil(size={"height": 8, "width": 8}).save_pretrained(tmp_path)
    images = load_digits().images[:3] / 16
    first = kernels.Pretrained(tmp_path).transform(images)
    afresh()
    assert_allclose(kernels.Pretrained(tmp_path).transform(images), first, atol=1e-6)


def test_a_dual_model_puts_texts_and_images_in_one_space(library, tmp_path):
    tokenizer = library.AutoTokenizer.from_pretrained(TEXTS, model_max_length=16)
    text = TINY | {"vocab_size": len(tokenizer), "eos_token_id": 102, "bos_token_id": 101}
    vision = TINY | {"image_size": 8, "patch_size": 4}
    model = library.CLIPModel(library.CLIPConfig(text_config=text, vision_config=vision))
    processor = library.CLIPImageProcessorPil(size=8, crop_size=8)
    for part in (model, tokenizer, processor):
        part.save_pretrained(tmp_path)
    image, words = load_sample_image("flower.jpg"), tokenizer("a flower", return_tensors="pt")
    both = model(input_ids=words["input_ids"], **processor(image, return_tensors="pt"))
    expected = [unit(both.text_embeds), unit(both.image_embeds)]
    found = kernels.Pretrained(tmp_path).transform(["a flower", image])
    assert_allclose(found, expected, atol=1e-5)


def test_a_model_that_brings_its_own_code_is_refused_and_not_run(tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(ValueError, match="cannot be loaded.*kernels.Embedding"):
        kernels.Pretrained(tmp_path)(["a text"])
    assert not (tmp_path / "ran").exists()


def test_a_folder_that_is_not_there_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(ValueError, match="cannot be loaded.*Give a folder"):
        kernels.Pretrained(tmp_path / "absent")(["a text"])
