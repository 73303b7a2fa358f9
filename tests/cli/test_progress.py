import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from mdlbench import AutoN, ClusterN, SoftN, load, progress
from mdlbench.arrays.backends import load_jax
from mdlbench.bench import configs
from mdlbench.datasets.signatures import written_arguments
from mdlbench.datasets.targets import _named, _parameters, installed


@pytest.fixture
def redrawn_often(monkeypatch, with_progress):
    monkeypatch.setattr("mdlbench.progress._SECONDS_A_REDRAW_IN_A_LOG", 0.005)


def wait_for(capsys, text):
    seen, deadline = "", time.monotonic() + 30
    while text not in seen and time.monotonic() < deadline:
        time.sleep(0.005)
        seen += capsys.readouterr().err
    assert text in seen


@pytest.mark.parametrize(
    ("model", "unit"), [(SoftN(), "iterations"), (AutoN(max_cells=2), "networks"), (ClusterN(), "networks")]
)
def test_only_a_verbose_estimator_shows_its_progress(model, unit, base, capsys):
    model.set_params(random_state=0).fit(base[::5])
    quiet = model.score_samples(base)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(base[::5])
    printed, shown = capsys.readouterr()
    assert not printed and re.search(rf"{type(model).__name__}: \d+ {unit} \[.*\n$", shown)
    np.testing.assert_array_equal(model.score_samples(base), quiet)


def test_a_saved_model_is_quiet(base, tmp_path):
    SoftN(n_init=1, verbose=True).fit(base).save(tmp_path / "model.npz")
    assert not load(tmp_path / "model.npz").verbose


def test_the_line_is_drawn_while_one_call_takes_long(redrawn_often, capsys):
    with progress.shown_by_command():
        wait_for(capsys, "Working [00:0")
        with progress.step("Fitting", 4, "fits"), progress.step("voting"):
            progress.count("fits", 3)
            wait_for(capsys, "Fitting: voting:  75%")


def test_what_is_printed_gets_a_line_of_its_own(with_progress, capsys):
    with progress.shown_by_command():
        progress._line.get().draw()
        print("Warning: odd", file=sys.stderr)
    assert "Warning: odd" in capsys.readouterr().err.split("\n")


def test_compiling_is_announced(redrawn_often, capsys):
    def traced(values):
        wait_for(capsys, "Fitting: compiling")
        return values + 1

    with progress.shown_by_command(), progress.step("Fitting"):
        load_jax().run(traced, (), np.zeros(3))
        assert progress._line.get().compilations == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_stops_a_command_inside_compiled_code():
    program = """
import hashlib, signal
from mdlbench.cli.interrupts import stop_on_signals
signal.signal(signal.SIGINT, signal.default_int_handler)
stop_on_signals()
print(flush=True)
hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # takes many minutes, and looks for no signal
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and b"Interrupted" in errors


def test_a_mistyped_argument_is_refused_before_any_slow_import():
    program = (
        "import sys; from mdlbench.cli import main; main(['model=softn', 'model.layrs=3']);"
        "print({'numpy', 'pandas', 'sklearn'} & sys.modules.keys())"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Did you mean layers?" in ran.stderr and ran.stdout == "set()\n"


@pytest.mark.parametrize("group", ["model", "dataset", "method"])
def test_the_arguments_in_the_source_are_those_of_the_imported_target(group):
    with configs.searching(None):
        files = [configs.built_in(group, name) for name in configs.choices(group)]
    targets = {file["_target_"] for file in files if installed(file.get("needs", "os"))}
    written = {target: written_arguments(target) for target in targets}
    assert any(written.values())
    for target, arguments in written.items():
        assert arguments in (None, list(_named(_parameters({"_target_": target})))), target
