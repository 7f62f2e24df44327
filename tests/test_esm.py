import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldsearch import FoldsearchError
from foldsearch.library import esm
from foldsearch.library.alphabet import AMINO_ACIDS
from foldsearch.library.bundle import Bundle
from foldsearch.library.checkpoint import Checkpoint, converted
from tests.conftest import THIOREDOXIN, UBIQUITIN


@pytest.fixture(scope="module")
def model():
    return esm.language_model(Bundle.load().checkpoint, None)


def test_eight_bits_agree_with_transformers(model):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    name, revision = model.checkpoint.name, model.checkpoint.revision
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    exact = transformers.EsmForMaskedLM.from_pretrained(
        name, revision=revision, attn_implementation="eager"
    )
    sequence = THIOREDOXIN + "X"
    with torch.no_grad():
        theirs = exact(
            **tokenizer(sequence, return_tensors="pt"),
            output_hidden_states=True,
            output_attentions=True,
        )
    ours = model.read(sequence, [(3, 11), (29, 2)])

    for states, layer in zip(np.split(ours.states.astype(float), 2, axis=1), (25, 30), strict=True):
        normalised = torch.nn.functional.layer_norm(theirs.hidden_states[layer][0, 1:-1], (640,))
        assert (states * normalised.numpy()).mean() > 0.99
    logits = theirs.logits[0, 1:-1, tokenizer.convert_tokens_to_ids(list(AMINO_ACIDS))].numpy()
    assert np.abs(ours.logits - logits).mean() < 0.2
    attention = theirs.attentions[29][0, 2, 1:-1, 1:-1].numpy()
    assert np.abs(ours.attention[1] - 48 * np.log1p(100 * (attention + attention.T))).mean() < 1.5


def test_reading_is_the_same_for_any_threads_and_from_the_cache(model, tmp_path, monkeypatch):
    heads, cached = [(28, 3)], esm.LanguageModel(model.checkpoint, tmp_path)
    expected = model.read(UBIQUITIN, heads, threads=1)
    first = cached.read(UBIQUITIN, heads, threads=2)
    monkeypatch.setattr(cached, "_run", None)
    for reading in (first, cached.read(UBIQUITIN, heads)):
        np.testing.assert_equal(vars(reading), vars(expected))


@given(st.integers(1, 40_000))
def test_window_cores_tile_the_sequence(length):
    found, positions = esm.windows(length), np.arange(length)
    np.testing.assert_array_equal(
        np.concatenate([positions[w.span][w.kept] for w in found]), positions
    )
    assert all(len(positions[w.span]) <= esm.WINDOW for w in found)
    assert all(window.kept.start >= 100 for window in found[1:])


def test_without_network_or_model_the_message_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDSEARCH_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(FoldsearchError, match=r"can't download.*connect and run again, or copy"):
        esm.LanguageModel(Checkpoint("facebook/not-cached", "0" * 40)).read(UBIQUITIN)


def test_damaged_model_is_made_again(model, tmp_path, monkeypatch):
    expected, good = model.read(UBIQUITIN), converted(model.checkpoint)
    damaged = bytearray(good.read_bytes())
    damaged[len(damaged) // 2] ^= 0x40
    (tmp_path / good.name).write_bytes(damaged)
    monkeypatch.setenv("FOLDSEARCH_CACHE", str(tmp_path))
    np.testing.assert_array_equal(
        esm.LanguageModel(model.checkpoint).read(UBIQUITIN).states, expected.states
    )
    assert converted(model.checkpoint).read_bytes() == good.read_bytes()
