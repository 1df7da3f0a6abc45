"""shardwatch export"""

from pathlib import Path

import click

from shardwatch.alerting.exported import exported_files
from shardwatch.cli.options import FILE
from shardwatch.config import load
from shardwatch.errors import UsageError
from shardwatch.whole_file import whole_file


@click.command("export", short_help="Write out the rules, configs, dashboards and runbooks.")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, readable=False, path_type=Path))
@click.option("--config.file", "config_file", type=FILE, help="Your config, which the rules then agree with.")
@click.option("--force", is_flag=True, help="Replace files that differ.")
def command(directory: Path, config_file: Path | None, force: bool) -> None:
    """Write the alert rules, configs for Prometheus and Alertmanager, Grafana dashboards and runbooks to DIR.

    Without --config.file it adds an example config. If a file is there already and differs, nothing is written
    without --force.

    \b
    Example:
      shardwatch export monitoring
      prometheus --config.file monitoring/rules/prometheus.yml
    """
    settings = load(config_file, secrets=False) if config_file else None
    files = {directory / name: text.encode() for name, text in exported_files(settings).items()}
    present = _prepare(files, force=force)
    for path, content in files.items():
        if present.get(path) != content:
            with whole_file(path) as file:
                file.write(content)
    runbooks = directory / "runbooks"
    for path in files:
        if not path.is_relative_to(runbooks):
            click.echo(f"{_outcome([path], files, present)} {path}")
    click.echo(f"{_outcome([path for path in files if path.is_relative_to(runbooks)], files, present)} {runbooks}/")


def _prepare(files: dict[Path, bytes], *, force: bool) -> dict[Path, bytes | None]:
    """Makes the folders, and gives the content of what is there already, or None for what is not a file."""
    try:
        taken = [path for path in files if path.exists() or path.is_symlink()]
        present = {path: path.read_bytes() if path.is_file() else None for path in taken}
        differing = [path for path, content in present.items() if content != files[path]]
        if differing and not force:
            listed = "".join(f"\n  {path}" for path in differing[:20])
            more = f"\n  and {len(differing) - 20} more" if differing[20:] else ""
            raise UsageError(f"nothing was written, as these exist and differ; --force replaces them:{listed}{more}")
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot use {error.filename}: {error.strerror}") from None
    return present


def _outcome(paths: list[Path], files: dict[Path, bytes], present: dict[Path, bytes | None]) -> str:
    changed = [path for path in paths if present.get(path) != files[path]]
    if not changed:
        return "unchanged"
    return "replaced" if any(path in present for path in changed) else "wrote"
