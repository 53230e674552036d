"""sparkbmf report MODEL"""

from sparkbmf.cli.command import Call, Command, RunOptions
from sparkbmf.cli.session import open_engine
from sparkbmf.errors import InputError
from sparkbmf.io.results import find_result, load_model
from sparkbmf.report import render


def run(call: Call) -> None:
    with open_engine(call) as engine:
        files = engine.files(call.paths["model"])
        page = render(load_model(files, call.paths["model"]))
        path = f"{find_result(files, call.paths['model'])[0]}/report.html"
        try:
            files.write(path, page.encode(errors="replace"))
        except PermissionError as error:
            raise InputError(f"cannot write {path}: copy the model to a writable folder") from error
    if not call.options(RunOptions).quiet:
        print(f"Wrote {path}")


COMMAND = Command(run, ("model",))
