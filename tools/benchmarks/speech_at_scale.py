"""The speed of the speech features, and what their prefilter loses: `python -m benchmarks.speech_at_scale`.

The Italian prompts of one speaker are indexed among Czech speech, and those of another are the queries.
"""

import time
from functools import partial

import numpy as np

import seqindex
from benchmarks import corpus
from benchmarks.spoken_words import words
from benchmarks.timing import best_seconds
from seqindex.base.types import SAMPLE_RATE


def main() -> None:
    clips = words("italian")
    queries = [clip for clip in clips if clip.voice != clips[0].voice]
    with corpus.scratch_index("speech") as index:
        for clip in clips:
            if clip.voice == clips[0].voice:
                index.add_array(clip.text, clip.samples, rate=SAMPLE_RATE)
        paths, started = [each.path for each in corpus.recordings(music=())], time.process_time()
        index.add(paths)
        spent, info = time.process_time() - started, index.info()
        megabytes = info.bytes / info.hours / 1e6
        print(f"{info.hours:.1f} hours, each of {spent / info.hours:.1f} CPU s and {megabytes:.0f} MB")

        def search(exact: bool) -> list[seqindex.Matches]:
            return [index.find(each.samples, rate=SAMPLE_RATE, exact=exact) for each in queries]

        found, scanned = search(False), search(True)
        kept = np.mean([ours[0] == best[0] for ours, best in zip(found, scanned, strict=True)])
        right = np.mean([ours[0].source == query.text for ours, query in zip(found, queries, strict=True)])
        seconds = np.array(best_seconds(partial(search, False), partial(search, True), rounds=1)) / len(
            queries
        )
        print(f"The first result is that of a full scan for {kept:.2f}, and is right for {right:.2f}")
        print(f"A query takes {1000 * seconds[0]:.0f} CPU ms, and a full scan {1000 * seconds[1]:.0f}")


if __name__ == "__main__":
    main()
