import subprocess

from product import ROOT, shardwatch
from programs import program


def contents(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_it_writes_every_shipped_file_and_the_configs_load_from_there(tmp_path):
    out = tmp_path / "new folder" / "monitoring"
    assert shardwatch("export", out).returncode == 0
    shipped = [*ROOT.glob("rules/*.yml"), *ROOT.glob("rules/*.tmpl"), *ROOT.glob("dashboards/*.json")]
    assert contents(out) == {
        "shardwatch.yml": (ROOT / "deploy/shardwatch.yml").read_bytes(),
        **{str(path.relative_to(ROOT)): path.read_bytes() for path in shipped},
    }
    assert not any(path.is_symlink() for path in out.rglob("*"))
    subprocess.run([program("promtool"), "check", "config", out / "rules/prometheus.yml"], check=True)
    subprocess.run([program("amtool"), "check-config", out / "rules/alertmanager.yml"], check=True)


def test_an_edited_file_stops_it_until_it_is_forced(tmp_path):
    shardwatch("export", tmp_path)
    shipped = contents(tmp_path)
    assert {line.split()[0] for line in shardwatch("export", tmp_path).stdout.splitlines()} == {"unchanged"}
    (tmp_path / "shardwatch.yml").write_text("mine")
    (tmp_path / "rules/prometheus.yml").unlink()
    edited = contents(tmp_path)

    refused = shardwatch("export", tmp_path)
    assert refused.returncode == 3
    assert refused.stderr.splitlines()[1:] == [f"  {tmp_path}/shardwatch.yml"]
    assert contents(tmp_path) == edited

    assert f"replaced {tmp_path}/shardwatch.yml" in shardwatch("export", tmp_path, "--force").stdout
    assert contents(tmp_path) == shipped


def test_a_link_to_nowhere_is_not_written_through(tmp_path):
    (tmp_path / "shardwatch.yml").symlink_to(tmp_path / "elsewhere")
    assert shardwatch("export", tmp_path).returncode == 3
    assert contents(tmp_path) == {}


def test_a_file_in_the_place_of_a_folder_is_one_clear_error(tmp_path):
    (tmp_path / "rules").write_text("mine")
    result = shardwatch("export", tmp_path)
    assert (result.returncode, result.stderr) == (3, f"shardwatch: cannot use {tmp_path}/rules: File exists\n")
    assert contents(tmp_path) == {"rules": b"mine"}
