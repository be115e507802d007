"""Streamed and clustered fits, on a real scheduler with real worker processes."""

import errno
import logging
import os
import signal
import socket
import weakref
from contextlib import closing
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import blobs

import svmcli
from svmcli.api.scoring import labelled_rows
from svmcli.errors import SvmError, TooLargeError, notices
from svmcli.runtime import Control, available_memory, quietly
from svmcli.table.dataset import Dataset
from svmcli.table.reader import read_training
from svmcli.training.encoding import overview
from svmcli.training.large import cluster, storing, streamed
from svmcli.training.stores import DiskStore

PARTS = "parts/*.csv"


def write_parts(classes=2, rows=12_000, explained=1.0):
    """Three parts that differ: sorted by a column, with a category that only the last has."""
    X, y = blobs(rows, 3, classes, apart=explained)
    frame = pd.DataFrame(X.round(3) * [1, 100, 1] + [0, 0, 1e9], columns=["a", "b", "when"])
    frame["kind"] = np.array(["p", "q", "r"])[(y + (X[:, 0] > 1)) % 3] if explained else "p"
    frame["label"] = y if explained else np.arange(rows) % 4 == 0
    frame = frame.sort_values("a")
    frame.loc[frame.index[-40:], "kind"] = "rare"
    frame.loc[frame.index[::50], "b"] = np.nan
    Path("parts").mkdir()
    for number, index in enumerate(np.array_split(np.arange(rows), 3)):
        frame.iloc[index].to_csv(f"parts/{number}.csv", index=False)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def workers():
    with cluster.connect("local", 2) as connected:
        yield connected


def objective_on_all_rows(model):
    report = svmcli.loss(model, PARTS)
    list(report.samples())
    return report.totals()["objective"]


def assert_same_model(model, **options):
    held = svmcli.train(PARTS, **options).model
    assert model.machine.certificate.converged
    assert model.machine.certificate.objective == approx(
        held.machine.certificate.objective, rel=2e-4
    )
    assert objective_on_all_rows(model) == approx(model.machine.certificate.objective)
    assert model.schema == held.schema and (model.encoder.medians == held.encoder.medians).all()
    # Whichever alphas the solver chose, every row inside the margin has one, and none outside it.
    rows = Dataset.concat(labelled_rows(model, PARTS))
    shortfalls = model.machine.rule.shortfalls(model.score_rows(rows), rows.labels).max(axis=1)
    is_support, blur = np.isin(rows.rows, model.machine.support.rows), 0.05
    assert is_support[shortfalls > blur].all() and not is_support[shortfalls < -blur].any()


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({}, {}),
        ({}, {"scale": "none", "positive": "0", "class_weight": "balanced"}),
        ({"explained": 0.0}, {"lam": 1e-4}),  # most rows on the margin
        ({}, {"task": "regress", "target": "when", "scale": "none", "C": 0.01}),
        ({}, {"task": "regress", "target": "a", "scale": "rank", "bias": False}),
        ({"classes": 3}, {}),
        ({"classes": 3}, {"multiclass": "ovo"}),
        ({"classes": 3}, {"multiclass": "ovr", "bias": False}),
    ],
)
def test_streaming_finds_the_same_optimum(table, options, monkeypatch, caplog):
    write_parts(**table)
    with monkeypatch.context() as patch, caplog.at_level("INFO", "svmcli"):
        patch.setattr(streamed, "BLOCK_TERMS", 3000)
        model = svmcli.train(PARTS, control=Control(memory=2_000_000), **options).model
    assert "temporary file" in caplog.text
    assert_same_model(model, **options)


def test_a_streamed_model_saves_and_leaves_no_file(svm, tmp_path, monkeypatch):
    write_parts()
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    fit = svm.json("train", PARTS, "--memory", "2MB")
    assert len(svm.json("inspect-margin", "model.joblib")["support_vectors"]) == fit["n_support"]
    assert not list((tmp_path / "temp").iterdir())


def test_a_kernel_fit_that_is_too_large_is_refused_with_alternatives(svm):
    write_parts()
    assert "--cell-size" in svm("train", PARTS, "--memory", "1MB", "--kernel", "rbf", code=1).stderr


@pytest.mark.parametrize("options", [{}, {"task": "regress", "target": "a"}])
def test_cells_are_dealt_on_disk(options, caplog):
    write_parts(classes=3)
    options = options | {"kernel": "rbf", "cell_size": 300, "C": 1.0}
    with caplog.at_level("INFO", "svmcli"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(storing, "USUAL_BYTES", 1000)
        model = svmcli.train(PARTS, control=Control(memory=20_000_000), **options).model
    assert "temporary file" in caplog.text
    certificate, rows = model.machine.certificate, Dataset.concat(labelled_rows(model, PARTS))
    assert certificate.converged and objective_on_all_rows(model) == approx(certificate.objective)
    sizes = np.bincount(model.machine.cells.route(model.encoder.encode(rows)))
    assert sizes.max() <= 300 and len(sizes) == model.machine.n_cells < 50
    held = svmcli.train(PARTS, **options).model.machine.certificate
    assert certificate.objective == approx(held.objective, rel=0.1)  # in other cells


def test_support_vectors_count_towards_the_memory():
    write_parts(explained=0.0)
    with pytest.raises(TooLargeError, match="support vectors"):
        svmcli.train(PARTS, kernel="rbf", cell_size=300, control=Control(memory=1_000_000))


def test_what_cannot_be_streamed_is_held_if_it_fits():
    names = np.arange(6000) // 2
    label = np.arange(6000) % 3 == 0
    padding = "x" * 100
    pd.DataFrame({"name": [f"{padding}{n}" for n in names], "label": label}).to_csv(
        "levels.csv", index=False
    )
    lines = (f"{int(y)} {n + 1}:1.{'0' * 100}\n" for n, y in zip(names, label, strict=True))
    Path("sparse.svm").write_text("".join(lines))
    for name, options in (("levels.csv", {"categorical": ("name",)}), ("sparse.svm", {})):
        fit = svmcli.train(name, control=Control(memory=5_000_000), **options)
        assert fit.rows == 6000 and fit.model.machine.certificate.converged
        with pytest.raises(TooLargeError, match=r"about 1 MB.*cannot be streamed"):
            svmcli.train(name, control=Control(memory=1_000_000), **options)


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_parts()
    monkeypatch.setattr("pickle.dump", full)
    with pytest.raises(SvmError, match=r"temporary folder .*No space.*TMPDIR"):
        svmcli.train(PARTS, control=Control(memory=2_000_000))


def test_more_threads_do_not_take_more_memory():
    with closing(DiskStore(Control(threads=64, memory=500_000_000))) as store:
        assert store.control.threads == 11
        store.allow_for(150_000_000)
        assert store.control.threads == 2


@pytest.mark.parametrize("job", ["train", "tune"])
def test_expand_is_refused_before_it_breaks_the_budget(job):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 60))).add_prefix("x")
    rows["label"] = np.arange(2000) % 2
    with pytest.raises(TooLargeError, match="--expand needs about 60 MB"):
        getattr(svmcli, job)(rows, expand=2, control=Control(memory=20_000_000))


def test_local_workers_reuse_freed_memory(workers):
    thresholds = workers.client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_")
    assert set(thresholds.values()) == {str(2**25)}


def allowance(_, control):
    return control.memory, notices.filter(logging.makeLogRecord({}))


def test_memory_and_quiet_reach_the_workers(workers):
    with quietly():
        assert Control(memory=1000, cluster=workers).jobs(allowance, "ab") == [(500, False)] * 2
    assert Control(cluster=workers).jobs(allowance, "ab")[0][0] == available_memory() // 2


def test_a_fit_ends_when_no_worker_is_left():
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=loopback)
    with empty, distributed.Client(empty, set_as_default=False) as client:
        control = Control(deadline=0, cluster=cluster.Cluster(client))
        with pytest.raises(SvmError, match="lost all its workers"):
            control.jobs(allowance, "ab")


def test_cells_survive_the_loss_of_a_worker(workers):
    write_parts(rows=3000)

    def kill_after_two_cells(progress):
        if progress.done == 2:
            os.kill(next(iter(workers.client.run(os.getpid).values())), signal.SIGKILL)

    control = Control(cluster=workers, on_progress=kill_after_two_cells)
    there, here = (
        svmcli.train(PARTS, kernel="rbf", cell_size=100, control=each).model.machine
        for each in (control, Control())
    )
    workers.client.wait_for_workers(2)
    assert (there.cells.bias == here.cells.bias).all()
    assert there.certificate.objective == here.certificate.objective


def test_a_killed_worker_changes_nothing(workers):
    write_parts(classes=3)
    calm = svmcli.train(PARTS, control=Control(cluster=workers)).model
    steps = []

    def kill_on_the_third_step(progress):
        steps.append(progress)
        if len(steps) == 3:
            busiest = max(workers.client.has_what().items(), key=lambda item: len(item[1]))[0]
            os.kill(workers.client.run(os.getpid)[busiest], signal.SIGKILL)

    shaken = svmcli.train(
        PARTS, control=Control(cluster=workers, on_progress=kill_on_the_third_step)
    ).model
    workers.client.wait_for_workers(2)
    assert len(steps) > 3
    assert (shaken.machine.weights == calm.machine.weights).all()
    assert_same_model(calm)


def test_pairs_folds_and_tuning_spread_over_workers(workers):
    write_parts(classes=3, rows=300)
    there, here = Control(cluster=workers), Control()
    fits = [svmcli.train(PARTS, kernel="rbf", cv=3, control=control) for control in (there, here)]
    assert fits[0].cv["correct"] == fits[1].cv["correct"]
    assert fits[0].model.machine.bias == approx(fits[1].model.machine.bias)
    values = {"kernel": ["linear"], "C": [1e-4, 1.0]}
    assert svmcli.tune(PARTS, values=values, control=there).model.settings.C == 1


def test_bad_parts_are_named(workers):
    write_parts(rows=300)
    Path("parts/3.csv").write_text("a,other,label\n1,2,0\n")
    with pytest.raises(SvmError, match=r"3\.csv"):
        svmcli.train(PARTS, control=Control(cluster=workers))
    Path("parts/3.csv").unlink()
    Path("parts/3.csv").symlink_to("nowhere.csv")
    with pytest.raises(SvmError, match=r"3\.csv"):
        svmcli.train(PARTS, control=Control(cluster=workers))


def test_a_worker_with_another_version_is_refused(workers, tmp_path, monkeypatch):
    installed = tmp_path / "svmcli-99.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: svmcli\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SvmError, match=r"Install version 99\.0"):
        cluster.connect(workers.client.scheduler.address).__enter__()


def test_an_unreachable_scheduler(svm, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.3)
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswering.getsockname()[1]}"
        message = svm("train", svm.sample("iris"), "--cluster", address, code=1).stderr
    assert "Cannot reach" in message


def test_a_large_table_is_dropped_once_encoded_and_nothing_else_changes(monkeypatch):
    write_parts(rows=3000)
    kept = svmcli.train(PARTS, kernel="rbf")
    monkeypatch.setattr("svmcli.api.training.LARGE_TABLE_BYTES", 0)
    watched, alive = [], []

    def read(*arguments):
        data = read_training(*arguments)
        watched.append(weakref.ref(data.numbers))
        return data

    monkeypatch.setattr("svmcli.api.training.read_training", read)
    monkeypatch.setattr(
        "svmcli.training.encoding.overview",
        lambda *arguments: alive.append(watched[0]() is not None) or overview(*arguments),
    )
    dropped = svmcli.train(PARTS, kernel="rbf")
    assert alive and not any(alive) and dropped.rows == 3000
    assert dropped.model.origin.gaps.tolist() == kept.model.origin.gaps.tolist() != []
