"""`larl report`."""

from larl.cli.arguments import RunArgument
from larl.cli.output import JsonFlag, format_json, print_text
lazy from larl.report import write_report


def run_command(directory: RunArgument, as_json: JsonFlag = False) -> None:
    """Write a self-contained HTML report into a run directory."""
    path = write_report(directory)
    message = f"Wrote {path}. Open it in a browser: {path.absolute().as_uri()}"
    print_text(format_json({"report": str(path.absolute())}) if as_json else message)
