import pickle

import pytest

from scdemultiplex.core.errors import InputError, concerning


@pytest.mark.parametrize(("own", "named"), [(None, "--samples"), ("--pool", "--pool")])
def test_an_error_keeps_its_own_option_or_takes_its_readers(own, named):
    @concerning("--samples")
    def read():
        raise InputError("No good.", own)

    with pytest.raises(InputError, match=r"^No good\.$") as raised:
        read()
    assert raised.value.option == named


def test_an_error_comes_whole_from_a_worker_process():
    error = pickle.loads(pickle.dumps(InputError("Which?", "--pool", ["a", "b"])))
    assert (str(error), error.option, error.choices) == ("Which?", "--pool", ["a", "b"])
