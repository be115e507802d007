"""The values of `--gamma scale` and `--gamma auto`."""

from svmcli.kernels.features import Array, Features
from svmcli.settings import Settings


def usual_gamma(
    settings: Settings, features: Features, weights: Array, relevance: Array | None = None
) -> float:
    if settings.gamma == "auto":
        return 1 / features.width
    shares = weights / weights.sum()
    mean = features.combine(shares[:, None]).mean()
    if abs(mean) > 100 and features.width == features.dense.shape[1]:  # or the squares cancel
        features, mean = features.shifted(mean), 0.0
    spread = shares @ features.squared_norms() - features.width * mean**2
    return float(1 / spread) if spread > 1e-200 else 1.0
