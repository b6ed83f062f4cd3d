import signal
import threading

import numba
import numpy as np
import pytest

from graphlearn.core import threads


def test_ctrl_c_in_a_compiled_loop_is_a_keyboard_interrupt():
    @numba.njit(nogil=True)
    def loop(state):
        state[0] = 1
        while not state[1]:
            state[2] += np.random.random()
        return state.copy(), state.copy()

    def interrupt():
        while not state[0]:
            pass
        signal.raise_signal(signal.SIGINT)
        state[1] = 1

    loop(np.ones(3))
    state, before = np.zeros(3), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt), threads(1):
        loop(state)
    signal.signal(signal.SIGINT, before)
