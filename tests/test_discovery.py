import os

from seqindex.base.discovery import discover


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(folder, *paths, **options):
    return [str(path.relative_to(folder)) for path in discover(paths or [folder], **options)]


def test_a_folder_stands_for_its_audio_in_order(tmp_path):
    touch(tmp_path, "b.WAV", "a/z.mp3", "a/._z.mp3", "cover.jpg", "notes.txt", "list.m3u8", "c.mkv", "x.npy")
    os.mkfifo(tmp_path / "pipe.wav")
    assert names(tmp_path) == ["a/z.mp3", "b.WAV", "c.mkv"]
    assert names(tmp_path, arrays=True) == ["x.npy"]


def test_tables_beside_arrays_are_taken_only_by_name(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "walks/a/1.npy", "walks/labels.csv", "logs/1.csv")
    assert names(tmp_path, "walks", "logs", arrays=True) == ["walks/a/1.npy", "logs/1.csv"]
    assert "its tables are passed over" in caplog.text
    assert names(tmp_path, "walks", "walks/labels.csv", arrays=True) == ["walks/a/1.npy", "walks/labels.csv"]


def test_named_files_are_always_passed_on_absolute_and_once(tmp_path, monkeypatch):
    touch(tmp_path, "recording", "a/b.wav")
    monkeypatch.chdir(tmp_path)
    found = names(tmp_path, "recording", "gone.wav", "a/../a/b.wav", "a", ".")
    assert found == ["recording", "gone.wav", "a/b.wav"]


def test_links_are_followed_once_and_loops_are_harmless(tmp_path):
    touch(tmp_path, "in/z.wav", "elsewhere/far.wav")
    links = {"loop": ".", "latest.wav": "z.wav", "more": "../elsewhere", "self": "self", "broken.wav": "gone"}
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(target)
    assert names(tmp_path, tmp_path / "in") == ["in/z.wav", "in/broken.wav", "in/more/far.wav"]


def test_any_name_survives(tmp_path):
    odd = [
        "-n.wav",
        "[a] b:c.Mp3",
        os.fsdecode(b"caf\xe9.flac"),
        "/".join(["x" * 200] * 3) + ".ogg",
        "ラ.wav",
    ]
    touch(tmp_path, *odd)
    assert names(tmp_path) == odd
