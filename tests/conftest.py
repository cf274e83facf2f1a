import pytest

from kinlearn import InputError, read_dataset


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file


@pytest.fixture
def read(write):
    """Read text or bytes as a data file."""
    return lambda content, name="data.csv", **flags: read_dataset(write(content, name), **flags)


@pytest.fixture
def refusal(read):
    """Return the message with which content is refused."""

    def message(*arguments, **flags):
        with pytest.raises(InputError) as caught:
            read(*arguments, **flags)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message
