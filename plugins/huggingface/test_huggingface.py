import numpy as np
import pytest
from seqindex_huggingface import HuggingFace

import seqindex
from seqindex.testing import check_extractor

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def tiny_wav2vec2(strides=(5, 2, 2, 2, 2, 2, 2)):
    config = transformers.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        conv_dim=[8] * 7,
        conv_stride=strides,
    )
    return transformers.Wav2Vec2Model(config), transformers.Wav2Vec2FeatureExtractor()


def tiny_whisper():
    config = transformers.WhisperConfig(
        d_model=12, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=12, decoder_ffn_dim=12
    )
    return transformers.WhisperModel(config), transformers.WhisperFeatureExtractor()


def saved(folder, parts):
    for part in parts:
        part.save_pretrained(folder)
    return HuggingFace(model=str(folder))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("model", [tiny_wav2vec2, tiny_whisper])
def test_it_keeps_the_contract(model, tmp_path):
    check_extractor(saved(tmp_path, model()))


def test_it_finds_an_excerpt(tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, 12 * 16000)
    with seqindex.create(tmp_path / "index", features=saved(tmp_path / "model", tiny_wav2vec2())) as index:
        index.add_array("noise", sound, rate=16000)
        [match] = index.find(sound[7 * 16000 : 9 * 16000], rate=16000, k=1)
    assert (match.start, match.end) == pytest.approx((7, 9), abs=0.03)


def test_another_frame_rate_is_refused(tmp_path):
    with pytest.raises(seqindex.UsageError, match="every 20 ms"):
        saved(tmp_path, tiny_wav2vec2(strides=(5, 2, 2, 2, 2, 2, 1))).extract(np.zeros(999, np.float32))


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(seqindex.UsageError, match="cannot load the model"):
        saved(tmp_path, []).extract(np.zeros(999, np.float32))
