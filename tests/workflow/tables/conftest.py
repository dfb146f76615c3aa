import pytest

from veribayes.workflow.tables import LINE, Column, Provenance, Settings, TableReader, open_source


@pytest.fixture(scope="session")
def read_file():
    """Reads the columns of `kinds`, which maps their names to their kinds, as a dict of lists."""

    def read_file(path, kinds, lines=False, record=None, **settings):
        chosen = Settings(**settings)
        with open_source(path, list(kinds), chosen) as source:
            columns = {name: Column(name, kind) for name, kind in kinds.items()}
            values = TableReader(source, columns, chosen, record or Provenance()).read()
        return (values if lines else values.drop(LINE)).to_dict(as_series=False)

    return read_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table [1].csv"


@pytest.fixture
def read(path, read_file):
    def read(content, kinds, **settings):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, kinds, **settings)

    return read
