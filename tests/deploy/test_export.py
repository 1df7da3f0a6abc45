import re
import subprocess

import yaml

from product import ROOT, shardwatch
from programs import program


def contents(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_it_writes_every_shipped_file_and_the_configs_load_from_there(tmp_path):
    out = tmp_path / "new folder" / "monitoring"
    assert shardwatch("export", out).returncode == 0
    written = contents(out)
    shipped = [*ROOT.glob("rules/*"), *ROOT.glob("dashboards/*.json")]
    assert {name: content for name, content in written.items() if not name.startswith("runbooks/")} == {
        "shardwatch.yml": (ROOT / "deploy/shardwatch.yml").read_bytes(),
        **{str(path.relative_to(ROOT)): path.read_bytes() for path in shipped},
    }
    assert not any(path.is_symlink() for path in out.rglob("*"))
    subprocess.run([program("promtool"), "check", "config", out / "rules/prometheus.yml"], check=True)
    subprocess.run([program("amtool"), "check-config", out / "rules/alertmanager.yml"], check=True)


def test_each_runbook_has_one_systems_steps_and_its_links_lead_to_files(tmp_path):
    shardwatch("export", tmp_path)
    assert "instance_dir" in (tmp_path / "runbooks/picodata/ShardwatchReplicasetOffline.md").read_text()
    assert "instance_dir" not in (tmp_path / "runbooks/citus/ShardwatchReplicasetOffline.md").read_text()
    for page in tmp_path.glob("runbooks/**/*.md"):
        for link in re.findall(r"\]\((?!https?:)([^)]*)\)", page.read_text()):
            assert (page.parent / link).is_file(), (page, link)


def alerts_of(text):
    return [rule for group in yaml.safe_load(text)["groups"] for rule in group["rules"] if "alert" in rule]


def test_the_example_config_asks_for_the_alerts_that_are_written_beside_it(tmp_path):
    shardwatch("export", tmp_path)
    asked = shardwatch("rules", "--config.file", tmp_path / "shardwatch.yml").stdout
    assert alerts_of(asked) == alerts_of((tmp_path / "rules/shardwatch.rules.yml").read_text())


def test_with_a_config_the_rules_and_the_scrape_agree_with_it_and_its_password_is_not_copied(tmp_path):
    config, out = tmp_path / "mine.yml", tmp_path / "out"
    config.write_text("""
        clusters: [{name: shop, addresses: "postgres://monitor:Marker@db:4327"}]
        checks: {DataSkew: {hold: 7h}}
        rules: {selector: 'job="db"'}
    """)
    assert shardwatch("export", out, "--config.file", config).returncode == 0
    written = contents(out)
    rules = written["rules/shardwatch.rules.yml"].decode()
    assert yaml.safe_load(rules) == yaml.safe_load(shardwatch("rules", "--config.file", config).stdout)
    assert [rule["for"] for rule in alerts_of(rules) if rule["alert"] == "ShardwatchDataSkew"] == ["7h"]
    assert yaml.safe_load(written["rules/prometheus.yml"])["scrape_configs"][0]["job_name"] == "db"
    assert "shardwatch.yml" not in written
    assert not any(b"Marker" in content for content in written.values())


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
