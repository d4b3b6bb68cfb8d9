"""Synthetic music to search in, and the things that happen to copies of it."""

from functools import cache

import numpy as np
from scipy import signal

RATE = 16_000


@cache
def music(seed, seconds, tempo=1.0):
    """Notes of random pitch, length and colour, so that no two seeds and no two moments are alike."""
    random = np.random.default_rng(seed)
    samples = np.zeros(round(seconds / tempo * RATE), np.float32)
    start = 0.0
    while start < seconds:
        note = samples[round(start / tempo * RATE) :][: round(random.uniform(0.15, 0.4) / tempo * RATE)]
        time = np.arange(len(note), dtype=np.float32) / RATE
        angles = (2 * np.pi * 120 * 2 ** random.uniform(0, 2.7) * np.arange(1, 7)).astype(np.float32)
        colour = random.uniform(0.01, 0.06, 6).astype(np.float32)
        note += colour @ np.sin(np.outer(angles, time)) * np.minimum(200 * time, np.exp(-10 * time))
        start += random.uniform(0.04, 0.2)
    samples.flags.writeable = False
    return samples


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def join(*parts):
    return np.concatenate(parts)


def cut(samples, start, end):
    return samples[round(start * RATE) : round(end * RATE)]


def noisy(samples, decibels_down, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(samples), np.float32)
    return samples + noise * samples.std() * np.float32(10 ** (-decibels_down / 20))


def resampled(samples, percent_faster):
    return signal.resample_poly(samples, 100, 100 + percent_faster).astype(np.float32)


def in_a_room(samples):
    echo = np.random.default_rng(1).standard_normal(6400) * np.logspace(0, -3, 6400)
    response = join([1], echo / np.linalg.norm(echo))
    return noisy(signal.fftconvolve(samples, response)[: len(samples)].astype(np.float32), 15)


def on_the_telephone(samples):
    return signal.sosfilt(signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), samples)
