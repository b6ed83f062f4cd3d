import ast
import os
import signal
import threading
from pathlib import Path

import pytest
from numba.core.compiler_lock import global_compiler_lock

import graphlearn
from graphlearn.core.compiling import compiled


def test_no_loop_reads_a_name_from_another_file_which_its_cache_would_not_follow():
    for path in Path(graphlearn.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
        foreign = {a.name for i in imports if i.module.startswith("graphlearn") for a in i.names}
        for loop in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
            if {"compiled", "in_place"} & set(map(ast.unparse, loop.decorator_list)):
                read = {n.id for line in loop.body for n in ast.walk(line) if type(n) is ast.Name}
                assert not read & foreign, (path.name, loop.name)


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
