"""`serve`, `inspect` and `mark`, as a user meets them."""

import json
import socket
import subprocess
import sys

import pytest

from tests.support.samples import CORPUS
from tests.support.servers import COMMAND, environment
from training_exporter.formats.marks import FILE_NAME, decode_mark


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, env=environment(tmp_path), cwd=tmp_path
        )

    return run


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("inspect nowhere", "nowhere does not exist"),
        ("serve --lisen x", "--listen"),
        ("serve --listen nonsense", "nonsense"),
        ("serve --devices intel", "intel"),
        ("serve --config nowhere.yml", "nowhere.yml"),
        ("mark . --mute soon", "not a duration"),
        ("mark . --label 9=x", "not a label name"),
        ("mark .", "--exit-code"),
    ],
)
def test_bad_input_is_one_clear_line(run, arguments, told):
    result = run(*arguments.split())
    assert result.returncode != 0 and told in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_a_busy_port_is_one_clear_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and "in use" in result.stderr


def test_inspect_prints_strict_json_and_verifies(run):
    result = run("inspect", CORPUS / "torch_nan_inf", "--json", "--verify")
    document = json.loads(result.stdout, parse_constant=pytest.fail)
    (found,) = document["runs"]
    assert (found["values"]["loss"], found["values"]["eval_loss"]) == ("NaN", None)
    assert (found["scalars"]["log_prob"]["value"], document["problems"]) == ("-Inf", [])
    assert result.returncode == 0 and "no difference" in result.stderr


def test_inspect_shows_names_as_text(run, world):
    world.job("[bold]a\x1b[2J").train(3)
    assert "[bold]a\\x1b[2J" in run("inspect", world.root).stdout


def test_inspect_tells_a_spike_by_its_peak(run, world):
    world.job("a").train(100).train(4, loss={101: 6, 102: 7.2, 103: 9, 104: 5}.get)
    assert "loss_spike at step 103: train/loss was 9," in run("inspect", world.root).stdout


def test_marks_add_up_and_a_foreign_file_is_left_alone(run, tmp_path):
    run("mark", ".", "--label", "a=1", "--label", "b=2", "--mute", "1h")
    run("mark", ".", "--label", "a=", "--exit-code", "3", "--mute", "0")
    mark = decode_mark((tmp_path / FILE_NAME).read_bytes())
    assert (mark.labels, mark.exit_code, mark.muted_until) == ({"b": "2"}, 3, None)
    (tmp_path / FILE_NAME).write_text('{"version": 2}')
    assert "format version is 2" in run("mark", ".", "--mute", "1h").stderr
    assert (tmp_path / FILE_NAME).read_text() == '{"version": 2}'


def test_serve_imports_nothing_heavy():
    modules = "training_exporter.cli.serve, training_exporter.stack.serve"
    probe = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert "training_exporter.engine.exporter" in loaded
    assert not {"pandas", "tbparse", "torch", "httpx", "reportlab", "rich", "grpc"} & set(loaded)


@pytest.mark.parametrize("command", ["inspect", "doctor"])
def test_a_run_without_a_loss_is_shown_the_line_that_mends_it(run, tmp_path, command):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "results.csv").write_text("epoch,psnr,lpips\n1,20,0.9\n2,21,0.7\n")
    shown = run(command, ".").stdout
    assert "a has steps but no loss" in shown
    assert 'runs: [{match: "a", roles: {loss: "lpips"}}]' in shown
