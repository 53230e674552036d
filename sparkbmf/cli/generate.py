"""sparkbmf generate OUTPUT"""

from sparkbmf.blocks.ids import plain
from sparkbmf.boolean.planted import Planted, PlantedOptions, count_part, part_table
from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import open_job
from sparkbmf.engine.saved import SavedModel


def run(call: Call) -> None:
    options = call.options(PlantedOptions)
    with open_job(call, options) as job:
        job.begin()
        planted = Planted.draw(options)
        parts = job.engine.distribute(planted.parts)
        ones, error = parts.reduce(count_part, planted)
        job.write("", parts.table(part_table, planted, part_table(range(1), planted).schema))
        patterns = [plain(cols.values) for cols in planted.patterns.to_arrow(planted.columns)]
        manifest = {"ones": ones, "planted_error": error, "planted_patterns": patterns}
        job.publish(SavedModel(manifest), one_table=True)
        job.say(
            f"{options.rows:,} rows, {options.cols:,} columns, {ones:,} ones; "
            f"the {options.rank} planted patterns have error {error:,}"
        )


COMMAND = Command(run, ("output",), (PlantedOptions,))
