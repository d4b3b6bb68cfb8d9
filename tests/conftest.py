from contextlib import ExitStack
from itertools import count

import pytest

import seqindex


@pytest.fixture
def index_of(tmp_path):
    """Makes a default index of samples at 16 kHz, given by name."""
    numbers = count()
    with ExitStack() as stack:

        def make(**recordings):
            index = stack.enter_context(seqindex.create(tmp_path / f"{next(numbers)}.idx"))
            for name, samples in recordings.items():
                index.add_array(name, samples, rate=16_000, metadata={"name": name})
            return index

        yield make


@pytest.fixture
def in_studio(studio, tmp_path, monkeypatch):
    """Work in a scratch folder, where the files of the module's `studio` are linked."""
    monkeypatch.chdir(tmp_path)
    for file in studio.iterdir():
        (tmp_path / file.name).symlink_to(file)
