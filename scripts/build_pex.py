"""Build the Python environment for executors as one file: build_pex.py OUTPUT.

It holds the versions that are installed here, so the driver and the executors agree. Spark brings
its own pyspark.
"""

import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main(output: str) -> None:
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "pins.txt")
        installed = {d.name: d.version for d in distributions() if d.name != "sparkbmf"}
        pins.write_text("".join(f"{name}=={version}\n" for name, version in installed.items()))
        command = [sys.executable, "-m", "pex", "--project", str(ROOT), "--output-file", output]
        command += ["--exclude", "pyspark", "--constraints", str(pins), "--use-pip-config"]
        # Spark puts its own pyspark on PYTHONPATH.
        command += ["--inherit-path=fallback", "--no-compress"]
        subprocess.run(command, check=True)
    print(f"Wrote {output}")


if __name__ == "__main__":
    main(sys.argv[1])
