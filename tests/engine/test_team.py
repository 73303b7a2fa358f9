"""Two processes on loopback, each with two virtual devices. Run as a program, this file is one of them."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from mdlbench import SoftN
from mdlbench.data import survey
from mdlbench.errors import InputError

CLUSTERS = np.repeat([0, 1, 2], [9000, 6000, 3000])
TABLE = np.random.default_rng(0).normal(size=(18_000, 2)) + 6 * CLUSTERS[:, None]


def work(index, port, folder):
    import jax

    from mdlbench.arrays import jax_backend

    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, index, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    survey.MOST_ROWS, calls, found, program = 1000, [], {}, jax_backend.program

    def fit(batches, checkpoint=None, **arguments):
        try:
            net = SoftN(**{"n_init": 1} | arguments).fit_batches(batches, distributed=True, checkpoint=checkpoint)
            return [net.set_params(backend="numpy").score(TABLE), *net.covariances_.ravel()]
        except InputError as error:
            return str(error)

    def watched(*key):
        def run(*arrays):
            compiled = program(*key).lower(*arrays).compile()
            rows = jax.tree.leaves(compiled.input_shardings)[0]
            found["rows on a device"] = rows.shard_shape(shape := arrays[0][0].rows.values.shape)[-1] / shape[-1]
            return compiled(*arrays)

        return run

    def dying():
        calls.append(None)
        if index and len(calls) == 2:
            os._exit(9)
        return [TABLE]

    jax_backend.program = watched
    found["uneven"] = fit(lambda: [np.split(TABLE, [5000])[index]], n_init="auto")
    found["empty"] = fit(lambda: [TABLE] * index, backend="jax", random_state=0)
    for case in ("checkpointed", "resumed"):
        found[case] = fit(lambda: [TABLE[index::2]], f"{folder}/progress.npz", random_state=0)
    found["short"] = fit(lambda: [TABLE[index::60]], warp=True, random_state=0)
    found["bad row"] = fit(lambda: [TABLE, np.zeros((1, 2 + index))])
    found["arguments"] = fit(lambda: [TABLE], layers=2 + index)
    print(json.dumps(found), flush=True)
    fit(dying)


def test_processes_share_a_fit_and_stop_together(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    environment, pipe = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}, subprocess.PIPE
    commands = ([sys.executable, __file__, index, port, tmp_path] for index in "01")
    processes = [subprocess.Popen(own, env=environment, stdout=pipe, stderr=pipe, text=True) for own in commands]
    try:
        ends = [process.communicate(timeout=200) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [1, 9], ends
    first, second = (json.loads(printed[printed.index("{") :]) for printed, _ in ends)
    alone = SoftN(n_init=1, random_state=0).fit(TABLE).score(TABLE)
    for case in ("uneven", "empty", "checkpointed", "resumed"):
        assert first[case] == second[case]
        assert first[case][0] == pytest.approx(alone, abs=1e-5)
    assert first["short"] == second["short"]
    assert first["short"][0] == pytest.approx(alone, abs=0.05)
    assert second["rows on a device"] == 0.5
    assert first["bad row"] == f"Process 1 stopped this distributed fit. {second['bad row']}"
    assert "same arguments" in first["arguments"] == second["arguments"]
    assert "Another process of this distributed fit has died" in ends[0][1]


def test_a_distributed_fit_needs_its_processes_joined():
    with pytest.raises(InputError, match=r"jax\.distributed\.initialize"):
        SoftN().fit_batches(lambda: [TABLE], distributed=True)


if __name__ == "__main__":
    work(int(sys.argv[1]), *sys.argv[2:])
