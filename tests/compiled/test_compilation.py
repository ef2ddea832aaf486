"""Compiled kernels: their cache, interrupts, and machines that cannot compile or write."""

import importlib
import os
import pkgutil
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.caching import NullCache

import skts
from skts import AutoARIMARegressor, ETSForecaster
from skts.compiled import cache, compilation
from skts.compiled.compilation import _Helper, _Kernel, compiled

IMPORT = "from skts.compiled.compilation import compiled, helper\n"
CALLER = IMPORT + "from toy.callee import step\n@compiled\ndef kernel(x): return step(x)\n"
CALLEE = IMPORT + "@helper\ndef step(x): return x + {}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Write a version of a small package, and import its kernel as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache.AppDirs, "user_cache_dir", tmp_path / "user")
    monkeypatch.setattr(cache, "unsaved", set())
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "caller.py").write_text(CALLER)

    def forget():
        for name in "toy", "toy.caller", "toy.callee":
            sys.modules.pop(name, None)
        cache._source.cache_clear()
        cache._announce.cache_clear()
        importlib.invalidate_caches()

    def run(number):
        forget()
        (tmp_path / "toy" / "callee.py").write_text(CALLEE.format(number))
        return importlib.import_module("toy.caller").kernel

    yield run
    forget()


def test_the_cache_serves_until_a_callee_changes(install):
    assert install(1)(1.0) == 2
    again = install(1)
    assert again(1.0) == 2 and again.stats.cache_hits
    assert install(20)(1.0) == 21


def test_every_kernel_is_cached():
    package = importlib.import_module("skts.forecasters")
    for found in pkgutil.walk_packages(package.__path__, "skts.forecasters."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if isinstance(value, compilation._Kernel):
                assert isinstance(value._cache, cache.KernelCache), name


def test_a_failed_write_leaves_no_old_kernel_in_use(install, monkeypatch, tmp_path):
    def full(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    assert install(1)(1.0) == 2
    with monkeypatch.context() as disk:
        disk.setattr(Path, "write_bytes", full)
        assert install(20)(1.0) == 21
    assert cache.unsaved == {"caller.kernel"} and len(list(tmp_path.rglob("caller.k*"))) == 1
    assert install(20)(1.0) == 21


def test_a_read_only_cache_is_read_and_the_users_own_takes_the_rest(install, monkeypatch, tmp_path):
    def guarded(path, data, write=Path.write_bytes):
        if "toy" in path.parts:
            raise PermissionError
        write(path, data)

    install(1)(1.0)
    monkeypatch.setattr(Path, "write_bytes", guarded)
    for value, hits in (1.0, 1), (1, 0), (1, 1):
        kernel = install(1)
        assert kernel(value) == 2 and len(kernel.stats.cache_hits) == hits


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_a_damaged_cache_is_compiled_again(install, tmp_path, kept):
    install(1)(1.0)
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:kept])
    kernel = install(1)
    assert kernel(1.0) == 2 and not kernel.stats.cache_hits


def test_compiles_where_no_cache_can_be_kept():
    # numba finds no cache folder for a function with no file, as for a read-only one.
    namespace = {}
    exec("def double(x): return 2 * x", namespace)
    assert compiled(namespace["double"])(2.0) == 4.0


def test_only_a_terminal_hears_of_compiling(install, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    install(1)(1.0)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    install(1)(1.0)
    assert not capsys.readouterr().err
    install(20)(1.0)
    assert "compiling" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("kind", [AutoARIMARegressor, ETSForecaster])
def test_ctrl_c_is_a_keyboard_interrupt(kind):
    y = 100 + np.random.default_rng(0).normal(size=2000).cumsum()
    kind(12).fit(None, y)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.001, 0.03, 15):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, delay)
                for _ in range(200):
                    kind(12).fit(None, y)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_without_the_compiler_the_import_works_and_a_fit_says_why_not():
    code = """
from skts import AutoForecaster, ETSForecaster, NaiveForecaster
print(NaiveForecaster().fit(None, [1, 2]).forecast_interval(1).iloc[0, 0])
ETSForecaster().fit(None, range(9))"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )
    assert result.stdout == "2.0\n"
    assert "Unset the environment variable NUMBA_DISABLE_JIT" in result.stderr


def test_an_index_out_of_range_raises_in_a_helper_too():
    @compilation.helper
    def read(values, at):
        return values[at]

    kernel = compiled(lambda values, at: read(values, at))
    kernel._cache = NullCache()
    assert kernel(np.arange(3.0), 2) == 2
    with pytest.raises(IndexError):
        kernel(np.arange(3.0), 10**9)


def test_a_borrower_cannot_make_an_array():
    make = compilation.borrower(lambda size: np.zeros(size).sum())
    with pytest.raises(numba.core.errors.NumbaError, match="NRT|returning of array"):
        numba.njit(lambda size: make(size))(3)


def test_warm_up_reaches_every_kernel_and_reports_a_failed_write(monkeypatch):
    monkeypatch.setattr(cache, "unsaved", {"some.kernel"})
    with pytest.raises(OSError, match="NUMBA_CACHE_DIR"):
        skts.warm_up()
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("skts.")]
    kernels = {x for module in modules for x in vars(module).values() if type(x) is _Kernel}
    assert len(kernels) > 20
    # Those that Python never calls are compiled into their callers.
    helpers = {x for module in modules for x in vars(module).values() if type(x) is _Helper}
    inner = {name for x in kernels | helpers for name in x.py_func.__code__.co_names}
    assert {x.__name__ for x in kernels if not x.signatures} <= inner
