import subprocess
import sys

import pytest

FORK = """
import os, signal, threading
import graphlearn as gl

network = gl.GaussianNetwork().fit({"size": [1, 2, 8, 9] * 5, "kind": list("aabb") * 5})
inside, forked = threading.Event(), threading.Event()

def pause(task, done, total):
    if task == "Calibrating":
        inside.set()
        forked.wait()

def ask():
    with gl.progress(pause):
        network.predict([{"size": 1}], "kind")

threading.Thread(target=ask).start()
inside.wait()
if not os.fork():
    signal.alarm(60)
    print(*network.predict([{"size": 8}], "kind"), flush=True)
    os._exit(0)
forked.set()
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely beside threads")
def test_a_child_predicts_though_it_was_forked_during_a_first_prediction():
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", FORK]) == b"b\n"
