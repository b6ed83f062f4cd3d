import importlib
import os
import signal
import sys
import threading

import pytest
from numba.core.compiler_lock import global_compiler_lock

from graphlearn.core.compiling import compiled

HEAD = "from graphlearn.core.compiling import compiled\n"
FILES = {
    "loop_sizes": "SIZE = 1\nOTHER = 10\n",
    "loop_inner": HEAD + "@compiled\ndef inner():\n    return 100\n",
    "loop_middle": HEAD
    + "from loop_inner import inner\n@compiled\ndef middle():\n    return inner()\n",
    "loop_outer": HEAD
    + "import loop_sizes\nfrom loop_sizes import SIZE\nfrom loop_middle import middle\n"
    + "@compiled\ndef outer():\n    return SIZE + loop_sizes.OTHER + middle()\n",
}


def test_the_cache_follows_what_a_loop_takes_from_other_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)

    def run_afresh():
        outer = importlib.import_module("loop_outer").outer
        result = outer(), bool(outer.stats.cache_hits)
        for name in FILES:
            del sys.modules[name]
        return result

    assert run_afresh() == (111, False)
    assert run_afresh() == (111, True)
    (tmp_path / "loop_sizes.py").write_text("SIZE = 2\nOTHER = 10\n")
    assert run_afresh() == (112, False)
    (tmp_path / "loop_sizes.py").write_text("SIZE = 2\nOTHER = 20\n")
    assert run_afresh() == (122, False)
    (tmp_path / "loop_inner.py").write_text(FILES["loop_inner"].replace("100", "2000"))
    assert run_afresh() == (2022, False)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_compilation_can_compile():
    compiling, forked = threading.Event(), threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            forked.wait(0.3)

    thread = threading.Thread(target=compile_slowly)
    thread.start()
    compiling.wait()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(compiled(lambda: 0)())
        finally:
            os._exit(1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
