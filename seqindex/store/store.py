"""Creating and opening an index, and taking snapshots of it."""

import hashlib
import os
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from seqindex.errors import DamagedIndexError, StoreError
from seqindex.features.base import AudioFeatures, Features
from seqindex.features.extracted import ExtractedFeatures
from seqindex.features.registry import FeaturesLike, load_features, new_features, require_features
from seqindex.store import encoding, folder
from seqindex.store.database import Database, Put, ReadTransaction, create_database
from seqindex.store.schema import State
from seqindex.store.snapshot import CommitCache, Snapshot, tracks_of


class Store:
    """An open index. Threads may share it, and each snapshot sees the last commit of any process."""

    def __init__(self, path: Path, features: FeaturesLike | None) -> None:
        self.path = path
        self.database = Database.acquire(path)
        self._release = weakref.finalize(self, self.database.close)
        self._release.atexit = False
        self._commit: CommitCache | None = None
        try:
            self.header, self.features = self._read_header()
            if features is not None:
                require_features(self.features, features, str(path))
        except BaseException:
            self.close()
            raise
        self.track_numbers = {track.name: number for number, track in enumerate(tracks_of(self.features))}

    @classmethod
    def create(
        cls, path: str | os.PathLike[str], features: FeaturesLike | None = None, *, exist_ok: bool = False
    ) -> "Store":
        """Create an index. With `exist_ok`, open one that is already there if it has these features."""
        path = Path(path).absolute()
        if not (exist_ok and folder.holds_index(path)):
            records = _first_records(new_features("default" if features is None else features))
            try:
                with folder.creating(path):
                    create_database(path, records)
            except folder.IndexExistsError:
                if not exist_ok:
                    raise
        return cls(path, features)

    @classmethod
    def open(cls, path: str | os.PathLike[str], features: FeaturesLike | None = None) -> "Store":
        """If `features` are given, the index must have those."""
        return cls(_existing(path), features)

    @staticmethod
    def corrupt_pages(path: str | os.PathLike[str]) -> list[str]:
        """List the faults in LMDB's own pages. This reads no record, so it is safe on any file."""
        with closing(Database.acquire(_existing(path))) as database:
            return database.corrupt_pages()

    def close(self) -> None:
        self._release()
        self._commit = None

    def require_open(self) -> None:
        if not self._release.alive:
            raise StoreError(f"the index {self.path} is closed: open it again")

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        self.require_open()
        tried = None
        while True:
            with self.database.read() as transaction:
                commit = self._commit
                if not (commit and commit.is_current(transaction)):
                    if not commit or commit.generation != transaction.generation:
                        commit = None
                        self._require_same_header(transaction)
                    with folder.explained("read", self.path):
                        commit = CommitCache.load(transaction, self.path, commit)
                    # A writer may have merged a segment away since this transaction began.
                    if commit.record != tried and not all(each.present for each in commit.segments):
                        tried = commit.record
                        continue
                    self._commit = commit
                yield Snapshot(transaction, commit, self.features, self.track_numbers)
                return

    def _require_same_header(self, transaction: ReadTransaction) -> None:
        header = encoding.unpack(encoding.HEADER, transaction.get(encoding.HEADER))
        if header | {"format": self.header["format"]} != self.header:  # A write may have raised the format.
            raise StoreError(f"another index has been put in {self.path}: open it again")

    def _read_header(self) -> tuple[dict[str, Any], Features]:
        with self.database.read() as transaction:
            records = {key: transaction.get(key) for key in (encoding.HEADER, encoding.WEIGHTS)}
        if not encoding.intact(encoding.HEADER, records[encoding.HEADER]):
            raise self._damaged("header")
        header = encoding.unpack(encoding.HEADER, records[encoding.HEADER])
        if header["format"] > encoding.FORMAT:
            raise StoreError(
                f"the index {self.path} has format {header['format']}, and this release reads up to "
                f"{encoding.FORMAT}: upgrade seqindex"
            )
        if not encoding.intact(encoding.WEIGHTS, records[encoding.WEIGHTS]):
            raise self._damaged("weights")
        weights = encoding.unpack(encoding.WEIGHTS, records[encoding.WEIGHTS])
        features = load_features(header["features"], weights, header.get("extractor"))
        if _settings(features) != header["settings"]:
            raise StoreError(
                f"the index {self.path} was made with other {features.name!r} features than this release "
                "computes: build it again"
            )
        return header, features

    def _damaged(self, record: str) -> DamagedIndexError:
        return DamagedIndexError(
            f"{self.path} is damaged, or not an index: its {record} record is missing or altered; "
            "restore a copy, or build it again"
        )


def _existing(path: str | os.PathLike[str]) -> Path:
    if not folder.holds_index(absolute := Path(path).absolute()):
        raise StoreError(f"no index at {absolute}: create one with `seqindex add` or `seqindex.create`")
    return absolute


def weights_digest(features: Features) -> str:
    """Indexes can be merged or searched as one only if this is equal. Format 1 stored another one."""
    return hashlib.sha256(encoding.encode(dict(sorted(features.weights.items())))).hexdigest()[:16]


def _first_records(features: Features) -> list[Put]:
    header = {
        "format": encoding.FORMAT,
        "features": features.name,
        "settings": _settings(features),
        "weights": weights_digest(features),
    }
    if isinstance(features, ExtractedFeatures):
        header["extractor"] = features.record
    values = {
        encoding.HEADER: header,
        encoding.WEIGHTS: dict(sorted(features.weights.items())),
        encoding.STATE: State(),
    }
    return [Put(key, encoding.pack(key, value)) for key, value in values.items()]


def _settings(features: Features) -> dict[str, Any]:
    return {
        "frame_rate": features.rate if isinstance(features, AudioFeatures) else None,
        "chunk_frames": features.chunk_frames,
        "tracks": {
            track.name: {"dtype": track.dtype, "step": track.step}
            for track in tracks_of(features)
            if not track.optional_dims
        },
    }
