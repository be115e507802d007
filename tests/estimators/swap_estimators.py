"""A pytest plugin under which `sklearn.svm` hands out our estimators."""

import sklearn.svm

from svmcli import estimators

for name in estimators.__all__:
    setattr(sklearn.svm, name, getattr(estimators, name))
