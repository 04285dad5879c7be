import dataclasses
import importlib
import os
import signal
import stat
import threading
import time

import platformdirs
import pytest

import ndrange as nd
from ndrange.compiler import cache
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.targets import parse_target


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


@pytest.mark.parametrize("place", ["a", "a/a1.ndrange"])
@pytest.mark.parametrize("mode", [0o720, 0o702])
def test_what_others_could_write_is_ignored(folder, place, mode):
    cache.store("a1", "planted")
    (folder / place).chmod(mode)
    assert cache.load("a1") is None


@pytest.mark.parametrize("place", ["a", "a/a1.ndrange"])
def test_what_belongs_to_another_user_is_ignored(folder, monkeypatch, place):
    def fstat(descriptor, real=os.fstat):
        status = real(descriptor)
        is_theirs = os.path.samestat(status, (folder / place).stat())
        return os.stat_result((*status[:4], status.st_uid + is_theirs, *status[5:]))

    cache.store("a1", "planted")
    monkeypatch.setattr(os, "fstat", fstat)
    assert cache.load("a1") is None


def test_an_entry_serves_only_its_own_key(folder):
    cache.store("a1", "first")
    entries(folder)[0].rename(folder / "a" / "a2.ndrange")
    assert cache.load("a2") is None


def test_a_cache_that_cannot_be_written_is_harmless(folder):
    folder.write_text("a file is in the way")
    assert [cache.remember(lambda n=n: n, "key") for n in (1, 2)] == [1, 2]


def test_a_user_without_a_home_has_no_cache(monkeypatch):
    def refuse(*arguments, **keywords):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("NDRANGE_CACHE_DIR")
    monkeypatch.setattr(platformdirs, "user_cache_dir", refuse)
    assert [cache.remember(lambda n=n: n, "key") for n in (1, 2)] == [1, 2]


def test_a_full_disk_and_a_kill_in_mid_write_spoil_nothing(folder, run_script, monkeypatch):
    monkeypatch.setenv("NDRANGE_CACHE_MEGABYTES", "1")
    cache.store("a1", "old")
    result = run_script("""
        import os, resource, signal
        from ndrange.compiler import cache

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
        cache.store("a1", bytes(40_000))
        print(os.listdir(os.path.join(cache.directory(), "a")), flush=True)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        cache.store("a1", bytes(40_000))
    """)
    assert (result.stdout, result.returncode) == ("['a1.ndrange']\n", -signal.SIGXFSZ)
    [torn] = [path for path in entries(folder) if path.stat().st_size == 30_000]
    os.utime(torn, (0, 0))
    assert cache.load("a1") == "old"
    cache.store("a2", bytes(40_000))
    assert sorted(path.stem for path in entries(folder)) == ["a1", "a2"]


def test_many_small_entries_keep_to_the_limit_on_disk(folder, monkeypatch):
    monkeypatch.setenv("NDRANGE_CACHE_MEGABYTES", "1")
    for number in range(600):
        cache.remember(lambda: "small", number)
    assert 200 < len(entries(folder)) <= 256


def test_another_processor_gets_code_of_its_own(folder):
    unit = nd.Program.from_source("kernel void k(global float *x) { x[get_global_id(0)] *= 3; }").unit
    targets = [parse_target(name) for name in ("cpu:avx2", "cpu:sse4", "cuda:sm_80", "cuda:sm_90")]
    targets.append(dataclasses.replace(targets[0], features=targets[0].features + ",+avx512f"))
    codes = [unit.compile("k", target, Facts()).code for target in targets * 2]
    assert len(set(codes)) == len(targets)


def test_the_launcher_is_built_at_the_lowest_priority_and_holds_up_no_exit(folder, monkeypatch):
    prebuild = importlib.import_module("ndrange.runtime.launcher.prebuild")
    monkeypatch.setattr(prebuild, "SECONDS_AT_EXIT", 0)
    child = prebuild._start()
    while os.getpriority(os.PRIO_PROCESS, child.pid) != 19:
        assert child.poll() is None
        time.sleep(0.001)
    prebuild._finish(child)
    assert child.returncode == -signal.SIGKILL
    monkeypatch.setenv("NDRANGE_CACHE_DIR", os.devnull)
    assert prebuild._start() is None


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
