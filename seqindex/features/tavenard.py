"""`features="tavenard"`: the features of Tavenard, Amsaleg and Gravier, section 5.1."""

import numpy as np

from seqindex.base.types import SAMPLE_RATE, Frames, Samples
from seqindex.features.base import Track
from seqindex.features.extractor import Extractor
from seqindex.kernels.third_party import import_librosa

_WINDOW_SAMPLES = 320
_FFT_SAMPLES = 512


class TavenardFeatures(Extractor):
    """The first 12 MFCC of 20 ms every 10 ms, standardised over the corpus, in chunks of 5 s."""

    name = "tavenard"
    chunk_frames = 500
    track = Track(name="mfcc", dtype="float16", standardised=True)
    embeddings = ("shapes", "summaries", "histograms")
    hop_samples = 160
    margin_frames = 2

    def extract(self, samples: Samples) -> Frames:
        librosa = import_librosa()
        margin = (_FFT_SAMPLES - self.hop_samples) // 2
        power = librosa.feature.melspectrogram(
            y=np.pad(samples, (margin, margin + -len(samples) % self.hop_samples)),
            sr=SAMPLE_RATE,
            n_fft=_FFT_SAMPLES,
            win_length=_WINDOW_SAMPLES,
            hop_length=self.hop_samples,
            center=False,
            n_mels=40,
        )
        # The default clipping is relative to the loudest frame, which would make blocks disagree.
        decibels = librosa.power_to_db(power, top_db=None)
        return np.asarray(librosa.feature.mfcc(S=decibels, n_mfcc=12).T)
