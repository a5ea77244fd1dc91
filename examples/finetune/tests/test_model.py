"""Checks the model that `triage-train model` wrote, on lines that it was not trained on."""

import pytest
from triage.model import Classifier

UNSEEN = {
    "the GPU has no memory left for this batch": "memory",
    "lost the connection to a remote host": "network",
    "cannot write the file because the disk is full": "storage",
}


@pytest.mark.parametrize(("line", "cause"), UNSEEN.items())
def test_it_names_the_cause(line, cause):
    assert Classifier("./model").cause_of(line) == cause
