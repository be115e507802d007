import random
from contextlib import suppress

import numpy as np
import pytest
from reference import blobs, examples

from svmcli.errors import UsageError
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.backends import abilities
from svmcli.training.machines import fit_machine

OPTIONS = {
    "task": ["regress", "one-class"],
    "kernel": ["rbf", "poly", "sigmoid"],
    "C": [10.0, np.inf],
    "lam": [0.01],
    "nu": [0.5],
    "epsilon": [0.3],
    "multiclass": ["weston-watkins", "crammer-singer", "ovo", "ovr"],
    "delta": [2.0],
    "bias": [False],
    "loss": ["squared-hinge"],
    "penalty": ["l1"],
    "class_weight": ["balanced"],
    "backend": ["sgd", "libsvm", "liblinear"],
    "epochs": [3],
}


def allowed_combinations(count):
    chooser, found = random.Random(0), {}
    while len(found) < count:
        names = chooser.sample(sorted(OPTIONS), chooser.randint(1, 5))
        settings = Settings(**{name: chooser.choice(OPTIONS[name]) for name in names})
        with suppress(UsageError):
            abilities.check(settings)
            found[repr(settings)] = settings
    return found.values()


def test_whatever_is_not_refused_works():
    noise = np.random.default_rng(0).normal(size=(30, 3)) / 4
    for number, settings in enumerate(allowed_combinations(150)):
        y = np.arange(30) % (2 + number % 2)
        X = 2 * np.eye(3)[y] + noise
        y = {"classify": y, "regress": X[:, 0] + noise[::-1, 1], "one-class": None}[settings.task]
        data = examples(X, y)
        machine = fit_machine(data, settings, Control())
        found = machine.certificate
        assert not found.stopped_early, settings
        cost = machine.cost(machine.scores(data.features), np.ones(30, int) if y is None else y)
        total = machine.penalty + machine.offset + cost
        assert total == pytest.approx(found.objective, rel=1e-5), settings


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"backend": "sgd", "kernel": "rbf"}, "--kernel. Use --backend native"),
        ({"multiclass": "crammer-singer"}, "--backend sgd|--backend liblinear"),
        ({"epochs": 5}, "--backend sgd"),
        ({"multiclass": "crammer-singer", "kernel": "rbf"}, "No backend"),
        ({"penalty": "l1", "kernel": "rbf"}, "--penalty l1 cannot go with --kernel"),
        ({"C": 1.0, "lam": 1.0}, "--lambda cannot go with -C"),
        ({"kernel": "rbf", "delta": 2.0}, "--delta needs"),
    ],
)
def test_refusals_name_the_option_and_a_way_out(options, named):
    with pytest.raises(UsageError, match=named):
        abilities.check(Settings(**options))


def test_sgd_keeps_a_history_and_obeys_its_seed():
    data = examples(*blobs(100))
    fits = [
        fit_machine(data, Settings(backend="sgd", epochs=7, seed=s), Control()) for s in (0, 0, 1)
    ]
    first, again, other = (fit.certificate for fit in fits)
    assert len(first.history) == 7 and first.objective == pytest.approx(min(first.history))
    assert first.history == again.history != other.history
