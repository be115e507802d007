"""scikit-learn's own tests of sklearn.svm, run from its package against our estimators."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sklearn

KNOWN_DIFFERENCES = {
    "they use private or deprecated attributes": (
        "test_tweak_params",
        "test_gamma_scale",
        "test_svc_raises_error_internal_representation",
        "test_svc_nusvc_probA_probB_deprecated",
        "test_probability_raises_futurewarning",
    ),
    "the error has other words, or comes sooner": (
        "test_svc_nonfinite_params",
        "test_svr_errors",
    ),
    "a negative weight is an error": (
        "test_negative_sample_weights_mask_all_samples",
        "test_negative_weights_svc_leave_just_one_label",
        "test_negative_weights_svc_leave_two_labels",
        "test_negative_weight_equal_coeffs",
    ),
    "they expect an error for input that we can fit": (
        "test_bad_input",
        "test_sparse_precomputed",
        "test_linearsvc_parameters",
    ),
    "max_iter has no effect": (
        "test_libsvm_convergence_warnings",
        "test_linear_svm_convergence_warnings",
        "test_timeout",
    ),
    "a nu problem whose optimum has no boundary is an error": (
        "test_n_iter_libsvm",
        "test_sparse_oneclasssvm",
    ),
    "they need the last bit of a number, or one of several equal optima": (
        "test_libsvm_parameters",
        "test_precomputed",
        "test_svc_ovr_tie_breaking",
        "test_sparse_realdata",
    ),
}
# They repeat a case with another sparse class, which scikit-learn converts before we see it,
# or with ten classes (X_train2), which takes half of the whole time and tests what iris does.
REPEATS = ("csr_matrix", "lil_matrix", "test_svc[lil_array", "X_train2")


@pytest.mark.skipif(not sklearn.__version__.startswith("1.10."), reason="the list is that of 1.10")
def test_all_but_the_known_differences_pass(tmp_path):
    here, report = Path(__file__).parent, tmp_path / "report.xml"
    left_out = [name for names in KNOWN_DIFFERENCES.values() for name in names]
    done = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", "-q", "--tb=short", f"--junitxml={report}"),
            *("-p", "no:cacheprovider", "-p", "swap_estimators"),
            *("-k", f"not ({' or '.join([*left_out, *REPEATS])})"),
            *("--pyargs", "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"),
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(here), str(here.parent.parent)])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    cases = ElementTree.parse(report).iter("testcase")
    assert len({case.get("name").partition("[")[0] for case in cases}) >= 42
