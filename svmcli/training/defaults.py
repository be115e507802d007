"""The settings that depend on the rows, such as gamma, or C in regression."""

from dataclasses import replace

from svmcli.kernels.gamma import usual_gamma
from svmcli.settings import KERNELS_THAT_USE, Settings
from svmcli.training.backends.abilities import default_scheme
from svmcli.training.examples import Examples, Totals


def resolve(settings: Settings, examples: Examples, totals: Totals | None = None) -> Settings:
    """The settings with everything chosen that was left open.

    Given the `totals` of a larger table, the examples are a sample of it.
    """
    totals = totals or Totals.of(examples)
    C, epsilon, nu = settings.C, settings.epsilon, settings.nu
    if settings.task == "regress":
        C = C or (1.0 if settings.loss == "squared-hinge" else totals.deviation)
        epsilon = 0.1 * totals.deviation if epsilon is None else epsilon
    elif settings.task == "one-class":
        nu = nu or 0.1
    gamma = settings.gamma
    if isinstance(gamma, str) and settings.kernel in KERNELS_THAT_USE["gamma"]:
        gamma = usual_gamma(settings, examples.features, examples.row_weights)
    # Without a constant, a polynomial has no terms of lower degree, so an even one is symmetric.
    coef0 = float(settings.kernel == "poly") if settings.coef0 is None else settings.coef0
    C = 1 / (2 * totals.weight * settings.lam) if settings.lam else float(C or 1)
    scheme = settings.multiclass or default_scheme(settings)
    return replace(
        settings,
        C=C,
        lam=None,
        loss=settings.loss or "hinge",
        epsilon=epsilon,
        nu=nu,
        gamma=gamma,
        coef0=coef0,
        multiclass=scheme if settings.task == "classify" else None,
    )
