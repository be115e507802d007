"""The estimators of sklearn.svm on our solvers. Like scikit-learn's own, they scale nothing.

Each is a dataclass, which writes the constructor that scikit-learn reads its parameters from.
"""

from svmcli.estimators.kernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from svmcli.estimators.linear import LinearSVC, LinearSVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"]
