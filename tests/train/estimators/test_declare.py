"""What `help()` shows of each estimator."""

import doctest
import inspect
import re

import pytest

from growboost import train
from growboost.train.core.settings import Settings


@pytest.mark.parametrize("name", train.__all__)
def test_the_docstring_lists_every_parameter_and_its_example_runs(name):
    cls = getattr(train, name)
    _, parameters, attributes, _ = re.split(r"\n(?:Parameters|Attributes|Examples)\n-+\n", cls.__doc__)
    listed = re.findall(r"^(\w+) : .*, default=(.*)$", parameters, re.MULTILINE)
    assert listed == [(key, repr(value.default)) for key, value in inspect.signature(cls).parameters.items()]
    assert not issubclass(cls, Settings)

    example = doctest.DocTestParser().get_doctest(cls.__doc__, {name: cls}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed and "model_ : " in attributes
