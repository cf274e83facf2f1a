import pytest

from kinlearn import InputError, read_dataset
from kinlearn.cli import run
from kinlearn.io.demo_data import generate_corpus


@pytest.fixture(scope="session", autouse=True)
def words_alone():
    """Keep `encoder="auto"` from downloading; a named encoder still works."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kinlearn.multilabel.learners.text.suitable_encoder", lambda texts: None)
        yield


@pytest.fixture(scope="session")
def corpus():
    """Rows from 2,000 on are kept for testing."""
    return generate_corpus(3500, seed=1)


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


@pytest.fixture
def kinlearn(capsys):
    """Run a command in this process, require its exit code, and return what it printed."""

    def call(*arguments, code=0):
        capsys.readouterr()
        returned = run(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert returned == code, printed.err
        if code == 2:
            assert printed.err.splitlines()[-1].startswith("Error: ")
        return printed

    return call
