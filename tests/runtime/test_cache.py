import os
import stat
import threading

import pytest

import ndrange as nd
from ndrange.compiler import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NDRANGE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_an_entry_is_built_once_and_is_private(folder):
    assert [cache.remember(lambda n=n: n, "key") for n in (1, 2)] == [1, 1]
    assert cache.remember(lambda: 3, "key", 0) == 3
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o700, 0o600}


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"old", b"bad")]
)
def test_a_damaged_entry_is_rebuilt(folder, damage):
    cache.remember(lambda: "old", "key")
    [path] = entries(folder)
    path.write_bytes(damage(path.read_bytes()))
    assert [cache.remember(lambda value=value: value, "key") for value in ("new", "newer")] == ["new", "new"]


def test_an_entry_that_others_could_write_is_ignored(folder):
    cache.remember(lambda: "old", "key")
    entries(folder)[0].chmod(0o666)
    assert cache.remember(lambda: "new", "key") == "new"


def test_an_entry_serves_only_its_own_key(folder):
    cache.store("a1", "first")
    entries(folder)[0].rename(folder / "a" / "a2.ndrange")
    assert cache.load("a2") is None


def test_a_cache_that_cannot_be_written_is_harmless(folder):
    folder.write_text("a file is in the way")
    assert [cache.remember(lambda n=n: n, "key") for n in (1, 2)] == [1, 2]


def test_the_least_recently_used_go_first_and_only_ours(folder, monkeypatch):
    monkeypatch.setenv("NDRANGE_CACHE_MEGABYTES", "1")
    for age, key in enumerate(["a1", "a2", "a3"]):
        cache.store(key, bytes(20_000))
        os.utime(folder / "a" / f"{key}.ndrange", (age, age))
    (folder / "a" / "notes").write_bytes(bytes(100_000))
    cache.load("a1")
    cache.store("a4", bytes(20_000))
    assert sorted(path.stem for path in entries(folder)) == ["a1", "a3", "a4", "notes"]


def test_readers_never_see_half_an_entry(folder):
    cache.store("a1", bytes(100_000))
    writers = [threading.Thread(target=lambda: [cache.store("a1", bytes(100_000)) for _ in range(50)]) for _ in "123"]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert cache.load("a1") == bytes(100_000)
    assert len(entries(folder)) == 1


def test_changed_and_newly_shadowing_headers_are_seen(folder, tmp_path):
    early, late = tmp_path / "early dir", tmp_path / "late"
    early.mkdir(), late.mkdir()

    def names():
        source = "#include <name.h>\nkernel void NAME(void) {}"
        return nd.Program.from_source(source, options=f"-I '{early}' -I{late}").kernel_names

    for place, name in [(late, "one"), (late, "two"), (early, "six")]:
        (place / "name.h").write_text(f"#define NAME {name}\n")
        assert names() == names() == (name,)


def test_a_cached_start_imports_no_compiler(run_script):
    source = """
        import sys
        kernel = nd.Program.from_source("kernel void put(global int *x) { x[get_global_id(0)] = 7; }").kernel("put")
        x = np.zeros(1 << 20, np.int32)
        for _ in range(3):
            kernel(x, global_size=len(x))
        heavy = ("passes", "backends", "frontends.clang", "frontends.llvm", "ir.text", "library")
        print(x.min(), any(f"ndrange.{name}" in sys.modules for name in heavy))
    """
    assert [run_script(source).stdout for _ in range(2)] == ["7 True\n", "7 False\n"]


def test_links_and_pipes_are_not_entries(folder, tmp_path):
    cache.store("a1", "planted")
    (entry := folder / "a" / "a1.ndrange").rename(target := tmp_path / "a1.ndrange")
    entry.symlink_to(target)
    assert cache.load("a1") is None
    entry.unlink()
    os.mkfifo(entry)
    assert cache.load("a1") is None
    (folder / "a").rename(folder / "b")
    (folder / "a").symlink_to(tmp_path)
    assert cache.load("a1") is None


def test_an_entry_too_large_to_keep_pushes_out_no_other(folder, monkeypatch):
    monkeypatch.setenv("NDRANGE_CACHE_MEGABYTES", "1")
    cache.store("a1", "small")
    cache.store("a2", bytes(100_000))
    assert (cache.load("a1"), cache.load("a2")) == ("small", None)
