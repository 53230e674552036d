"""Pack the Python environment for a cluster: pack_env.py OUTPUT.tar.gz.

The archive holds `lib/`, with sparkbmf and the versions of its dependencies that are installed
here, and `python`, which runs the node's interpreter on them. Spark brings its own pyspark.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAUNCHER = """#!/bin/sh
lib="$(cd "$(dirname "$0")" && pwd)/lib"
PYTHONPATH="$lib${{PYTHONPATH:+:$PYTHONPATH}}" exec "${{SPARKBMF_PYTHON:-python{}.{}}}" -s "$@"
"""
REHEARSAL = (
    "generate labels --rows 300 --cols 40 --names",
    "factorize labels search --rank 3",
    "factorize labels asso --rank 3 --method asso",
    "factorize labels mebf --rank 3 --method mebf",
)


def install(lib: Path, scratch: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = [name for name in project["dependencies"] if not name.startswith("pyspark")]
    pins = scratch / "pins.txt"
    pins.write_text("".join(f"{d.name}=={d.version}\n" for d in distributions()))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", str(lib)]
    subprocess.run([*pip, "--constraint", str(pins), *needed], check=True)
    subprocess.run([*pip, "--no-deps", "--upgrade", str(ROOT)], check=True)


def compile_kernels(environment: Path, scratch: Path) -> None:
    """Nodes with this kind of processor then start warm; any other compiles for itself."""
    settings = {**os.environ, "SPARKBMF_PYTHON": sys.executable}
    settings.pop("NUMBA_CACHE_DIR", None)
    for line in REHEARSAL:
        command = [str(environment / "python"), "-m", "sparkbmf", *line.split(), "--quiet"]
        subprocess.run(command, check=True, cwd=scratch, env=settings)


def main(output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, environment = Path(folder), Path(folder, "environment")
        install(environment / "lib", scratch)
        (environment / "python").write_text(LAUNCHER.format(*sys.version_info))
        (environment / "python").chmod(0o755)
        compile_kernels(environment, scratch)
        output.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(output, "w:gz", compresslevel=1) as archive:
            archive.add(environment, ".")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
