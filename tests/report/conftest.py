import numpy as np
import pandas as pd
import pytest

from sparkbmf.cli.main import run

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src=x onerror=alert(1)>'
LABELS = [SCRIPT, IMAGE, "a & b", "long" * 200, "plain", "other"]


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    """For each kind of model, the report of one whose labels and features are named in HTML."""
    folder = tmp_path_factory.mktemp("reports")
    groups = np.arange(120) % 3
    noise = np.random.default_rng(0).random((120, 6))
    data = pd.DataFrame(np.eye(3)[groups].repeat(2, axis=1) + 0.1 * noise, columns=LABELS)
    data["labels"] = ["|".join(LABELS[2 * group : 2 * group + 2]) for group in groups]
    data.loc[0, "labels"] = SCRIPT
    source = folder / "<i>data.csv"
    data.to_csv(source, index=False)

    commands = {
        "boolean": ["factorize", "--method", "asso"],
        "factors": ["train"],
        "glocal": ["train", "--model", "glocal"],
        "nmf": ["nmf"],
    }
    for kind, command in commands.items():
        assert run([*command, str(source), str(folder / kind), "--rank", "3", "--quiet"]) == 0
        assert run(["report", str(folder / kind), "--quiet"]) == 0
    return {kind: folder / kind / "report.html" for kind in commands}


@pytest.fixture(scope="session")
def hostile_names():
    return [SCRIPT, IMAGE]
