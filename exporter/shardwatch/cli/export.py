"""shardwatch export"""

from pathlib import Path

import click

from shardwatch.errors import UsageError
from shardwatch.whole_file import whole_file

# Links to rules/, dashboards/ and deploy/ in a checkout, and their contents in a wheel.
SHIPPED = Path(__file__).parents[1] / "shipped"


@click.command("export", short_help="Write out the shipped rules, configs and dashboards.")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, readable=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace files that differ from the shipped ones.")
def command(directory: Path, force: bool) -> None:
    """Write the alert rules, configs for Prometheus and Alertmanager, Grafana dashboards and an example config to DIR.

    If a file is there already and differs, nothing is written without --force.

    \b
    Example:
      shardwatch export monitoring
      prometheus --config.file monitoring/rules/prometheus.yml
    """
    files = {directory / path.relative_to(SHIPPED): path.read_bytes() for path in sorted(SHIPPED.rglob("*.*"))}
    try:
        present = {path: path.is_file() and path.read_bytes() for path in files if path.exists() or path.is_symlink()}
        differing = [path for path, content in present.items() if content != files[path]]
        if differing and not force:
            listed = "".join(f"\n  {path}" for path in differing)
            raise UsageError(f"nothing was written, as these exist and differ; --force replaces them:{listed}")
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot use {error.filename}: {error.strerror}") from None
    for path, content in files.items():
        if present.get(path) == content:
            click.echo(f"unchanged {path}")
        else:
            with whole_file(path) as file:
                file.write(content)
            click.echo(f"{'replaced' if path in present else 'wrote'} {path}")
