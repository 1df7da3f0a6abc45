"""The audit as a command, against the stand-in."""

import json
import os
import pty
import random
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from postgres import servers as postgres
from product import COMMAND, environment, serving, shardwatch
from programs import eventually, running
from standin import HANG_UP, Delay, StandIn, Synthetic, Table, Tier, load_recording

PAGE = "GROUP BY u"
BUSY = {"error": {"sqlstate": "XX000", "message": "sbroad: duplicate ref"}}


def audit(standin, *arguments):
    return shardwatch("audit", standin.address, *arguments, password=standin.password)


def result_of(standin, *arguments):
    run = audit(standin, "--format", "json", *arguments)
    assert run.stdout, run.stderr
    return json.loads(run.stdout) | {"status": run.returncode}


def refusal(standin, *arguments):
    run = audit(standin, *arguments)
    said = [line for line in run.stderr.splitlines() if not line.startswith("counting: ")]
    assert (run.returncode, run.stdout, len(said)) == (3, "", 1), run
    return said[0]


def by_replicaset(table, figure):
    return {each["name"]: each[figure] for each in table["replicasets"]}


def pages(standin):
    words = (request.what.partition("BETWEEN ")[2].split() for request in standin.requests(PAGE))
    return [(int(first), int(last.rstrip(")"))) for first, _, last, *_ in words]


@pytest.fixture
def standin():
    with StandIn("audit-misplaced-rows") as standin:
        standin.grant()
        yield standin


@pytest.fixture
def underway(standin, tmp_path):
    """Starts an audit with a checkpoint, and holds it once it has counted some pages."""

    def start():
        standin.forget_requests()
        standin.override(PAGE, Delay(0.05))
        command = [*COMMAND, "audit", standin.address, "--resume", tmp_path / "audit", "--page-rows", "100"]
        return running(command, tmp_path / "log", env=environment(standin.password))

    return start


def killed(standin, underway):
    with underway() as process:
        eventually(lambda: len(pages(standin)) > 20)
        process.kill()
    standin.clear_overrides()


@pytest.mark.parametrize("name", ["audit-misplaced-rows", "audit-healthy"])
@pytest.mark.parametrize("page_rows", [1, 5000, 1_000_000])
def test_a_real_cluster_is_counted_exactly_at_any_page_size(name, page_rows):
    truth = load_recording(name)["truth"]["tables"]
    with StandIn(name) as standin:
        standin.grant()
        result = result_of(standin, "--page-rows", page_rows)
    assert (result["status"], result["misplaced_rows"]) == ((2, 33_473) if "misplaced" in name else (0, 0))
    assert {
        table["table"]: (by_replicaset(table, "rows"), by_replicaset(table, "misplaced_rows"))
        for table in result["tables"]
    } == {name: (table["rows"], table["misplaced_rows"]) for name, table in truth.items()}


def test_pages_grow_from_one_bucket_to_their_size_on_several_instances(standin):
    text = audit(standin).stdout
    assert "33,473 of 200,000 rows in 1 table misplaced" in text
    assert f"shardwatch repair {standin.address.replace('monitor@', 'admin@')}\n" in text
    assert "garbage" not in text
    ranges = sorted(pages(standin))
    assert [bucket for first, last in ranges for bucket in range(first, last + 1)] == list(range(1, 3001))
    assert ranges[0] == (1, 1)
    assert all(60 < last - first < 90 for first, last in ranges[-20:-1])  # 5,000 rows, at 67 a bucket
    assert len({request.instance for request in standin.requests(PAGE)}) > 1
    assert all(
        request.what.startswith("SELECT") for request in standin.requests(protocol="pgproto") if " " in request.what
    )


def test_a_bucket_too_heavy_for_the_fuse_is_counted_and_named(standin):
    standin.cluster.skew_key("default_1", 3_000_000)
    [table] = result_of(standin)["tables"]
    assert (table["rows"], table["misplaced_rows"]) == (3_200_000, 33_473)
    assert (table["heaviest_buckets"][0]["bucket"], table["heaviest_buckets"][0]["owner"]) == (1501, "default_1")


def test_a_slow_page_does_not_hold_up_the_rest(standin, tmp_path):
    standin.override("BETWEEN 1 AND 1)", Delay(3600))
    with running([*COMMAND, "audit", standin.address], tmp_path / "log", env=environment(standin.password)):
        eventually(lambda: any(last == 3000 for _, last in pages(standin)))
    assert pages(standin).count((1, 1)) == 1


def test_failed_pages_are_tried_again_and_counted_once(standin):
    standin.override(PAGE, BUSY, times=6)
    standin.override(PAGE, HANG_UP, instance="default_2_2")
    result = result_of(standin)
    assert (result["rows"], result["misplaced_rows"]) == (200_000, 33_473)


def test_a_page_that_always_fails_ends_the_audit_with_its_cause(standin):
    standin.override(PAGE, BUSY)
    assert "duplicate ref" in refusal(standin)


def test_a_killed_audit_goes_on_to_the_same_result(standin, underway, tmp_path):
    whole = result_of(standin)
    killed(standin, underway)
    with (tmp_path / "audit").open("ab") as file:
        file.write(b'["products",2999,3000,{"default_1":')  # as a power cut leaves it
    killed(standin, underway)
    standin.forget_requests()
    assert result_of(standin, "--resume", tmp_path / "audit") == whole
    assert sum(last - first + 1 for first, last in pages(standin)) < 2980
    assert not (tmp_path / "audit").exists()


def restart_replicaset(cluster):
    cluster.stop("default_2")
    cluster.start("default_2")
    cluster.set_uptime(3600)


def recreate_table(cluster):
    cluster.drop_table("products")
    cluster.create_table("products")


def load_more(cluster):
    cluster.skew_key("default_1", 50_000)


def swap_buckets(cluster):
    cluster.move_buckets("default_2", "default_1", 5)
    cluster.replicasets["default_1"].buckets -= {1, 2, 3, 4, 5}
    cluster.move_buckets("default_1", "default_2", 5)
    cluster.replicasets["default_1"].buckets |= {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (restart_replicaset, "no member of default_2"),
        (recreate_table, "tables"),
        (swap_buckets, "buckets have moved"),
        (load_more, "50,000 rows came or went"),
    ],
)
def test_a_checkpoint_is_refused_after_a_change(standin, underway, tmp_path, change, why):
    killed(standin, underway)
    saved = (tmp_path / "audit").read_bytes()
    change(standin.cluster)
    assert why in refusal(standin, "--resume", tmp_path / "audit")
    assert (tmp_path / "audit").read_bytes() == saved


def test_a_checkpoint_serves_one_audit_of_one_cluster(standin, underway, tmp_path):
    path = tmp_path / "audit"
    with underway():
        eventually(lambda: len(pages(standin)) > 10)
        assert "another audit" in refusal(standin, "--resume", path)
    with StandIn(Synthetic(seed=7)) as other:
        assert "another cluster" in refusal(other, "--resume", path)
    path.write_bytes(path.read_bytes() + path.read_bytes().splitlines(True)[1])
    assert "damaged" in refusal(standin, "--resume", path)


def test_one_changed_digit_of_a_checkpoint_is_noticed(standin, underway, tmp_path):
    killed(standin, underway)
    path = tmp_path / "audit"
    saved = path.read_bytes()
    digits = [found.start() for found in re.finditer(rb"[2-8]", saved[: saved.rindex(b"\n")])]
    for place in random.Random(1).sample(digits, 3):
        path.write_bytes(saved[:place] + b"9" + saved[place + 1 :])
        assert "cannot resume" in refusal(standin, "--resume", path)


def test_a_checkpoint_of_the_first_release_goes_on_to_the_same_counts(standin, tmp_path):
    whole = result_of(standin)
    (path := tmp_path / "audit").write_bytes(Path(__file__).with_name("format-1.checkpoint").read_bytes())
    standin.forget_requests()
    resumed = result_of(standin, "--resume", path)
    assert min(pages(standin))[0] > 20
    for key in ("rows", "misplaced_rows", "replicasets", "heaviest_buckets"):
        assert resumed["tables"][0][key] == whole["tables"][0][key]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_total_that_was_never_true_is_not_given_as_exact(standin, underway, tmp_path, resumed):
    assert result_of(standin)["exact"]
    if resumed:
        killed(standin, underway)
        standin.cluster.skew_key("default_1", 10_000)
        text = audit(standin, "--resume", tmp_path / "audit").stdout
    else:
        with underway() as process:
            eventually(lambda: len(pages(standin)) > 10)
            standin.cluster.skew_key("default_1", 10_000)
            standin.clear_overrides()
            process.wait(120)
        text = (tmp_path / "log").read_text()
    assert "of about 2" in text
    assert "it had 200,000 rows at the start and 210,000 at the end" in text


def test_only_masters_are_read(standin):
    audit(standin)
    assert all("read_preference = leader" in request.what for request in standin.requests(PAGE))


def test_a_later_check_raises_what_the_audit_found(tmp_path):
    with StandIn(cluster := Synthetic(rows=90_000)) as standin:
        standin.grant()
        rows = cluster.misplace_rows("default_1", "default_2", 1)

        def check():
            return shardwatch("check", standin.address, "--state.dir", tmp_path, password=standin.password)

        assert check().returncode == 0
        assert audit(standin, "--state.dir", tmp_path).returncode == 2
        assert (found := check()).returncode == 2
        assert "RowsMisplaced" in found.stdout
        with serving(tmp_path, standin.address, "--state.dir", tmp_path, password=standin.password) as exporter:
            eventually(lambda: exporter.values("table_audit_misplaced_rows", by="table") == {"products": rows})


def test_other_files_are_left_alone(standin, tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    assert "not a checkpoint" in refusal(standin, "--resume", notes)
    assert "No such file" in refusal(standin, "--resume", tmp_path / "missing/audit")
    assert (notes.read_text(), standin.requests()) == ("mine", [])


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (lambda c: c.stop("default_2"), "default_2 is offline"),
        (lambda c: c.kill("default_2_1"), "master of default_2"),
        (lambda c: c.set("default_1", in_transit={"sending": 1}), "moving"),
        (lambda c: c.set("default_1", in_transit={"garbage": 1}), "still being deleted"),
        (lambda c: c.lose_buckets("default_1"), "2,995"),
        (lambda c: c.stale_router(wrong=100), "stale"),
        (lambda c: c.kill(), "refused"),
    ],
)
def test_it_refuses_to_judge(standin, fault, why):
    fault(standin.cluster)
    assert why in refusal(standin)
    assert not pages(standin)


@pytest.mark.parametrize(
    "change", [lambda c: c.stop("default_2"), lambda c: c.move_buckets("default_1", "default_2", 1), restart_replicaset]
)
def test_a_change_during_the_count_spoils_it(standin, underway, tmp_path, change):
    with underway() as process:
        eventually(lambda: len(pages(standin)) > 10)
        change(standin.cluster)
        standin.clear_overrides()
        assert process.wait(120) == 3
    assert "cannot audit" in (tmp_path / "log").read_text()


def test_one_right_router_is_enough(standin):
    standin.cluster.stale_router("default_1_1", "default_1_2", "default_2_1", wrong=100)
    assert result_of(standin)["misplaced_rows"] == 33_473


def test_cold_routers_are_not_asked():
    with StandIn(Synthetic(uptime=0, bucket_count=300_000, tables=[Table(rows=0)])) as standin:
        assert "asking now could keep" in refusal(standin)
        assert not standin.requests("_pico_bucket")


def test_tables_that_cannot_be_read_are_named():
    tables = ["products", "secret", 'a""b', "x'; --\x1b[2J", Table("cities", is_global=True)]
    with StandIn(Synthetic(tables=tables, rows=9000)) as standin:
        standin.grant()
        standin.revoke("secret")
        result = result_of(standin)
        assert (result["status"], [table["table"] for table in result["tables"]]) == (3, ["products", tables[3]])
        assert [each["table"] for each in result["not_counted"]] == ['a""b', "secret"]
        assert 'GRANT READ ON TABLE "secret" TO "monitor";' in result["not_counted"][1]["why"]

        standin.cluster.misplace_rows("default_1", "default_2")
        assert "\x1b" not in audit(standin).stdout
        [step] = result_of(standin, "--table", tables[3], "--table", "products")["repair"]
        assert shlex.split(step["commands"][0])[3:] == [f"--table={tables[3]}", "--table=products"]
        assert "no sharded table is named cities" in refusal(standin, "--table", "cities")
        standin.revoke("_pico_table")
        assert "may not read _pico_table" in refusal(standin)


def test_each_tier_is_judged_by_its_own_scattered_map():
    tiers = [Tier("arbiter", 1, 1, 0), Tier("hot", 6, scattered=True), Tier("cold", 2, 1, 600, weights=(1, 2))]
    tables = [Table("orders", tier="hot"), Table("events", 20_000, "vinyl", tier="cold")]
    with StandIn(cluster := Synthetic(tiers=tiers, tables=tables)) as standin:
        standin.grant()
        strays = {
            "orders": {"hot_3": cluster.misplace_rows("hot_1", "hot_3", 70, "orders")},
            "events": {"cold_1": cluster.misplace_rows("cold_2", "cold_1", 9, "events")},
        }
        result = result_of(standin)
    assert {each["table"]: +Counter(by_replicaset(each, "misplaced_rows")) for each in result["tables"]} == strays
    assert all(Counter(by_replicaset(each, "rows")) == cluster.rows(each["table"]) for each in result["tables"])


def test_a_plain_server_is_turned_away():
    with postgres.servers("alone") as [server]:
        server.create().grant()
        run = shardwatch("audit", f"postgres://{postgres.USER}@127.0.0.1:{server.port}", password=postgres.PASSWORD)
    assert (run.returncode, "where a row belongs" in run.stderr) == (3, True)


@pytest.mark.parametrize("name", ["v25.5-healthy", "v26.2-healthy"])
def test_ownership_can_be_read_from_other_versions(name):
    recording = load_recording(name)
    for instance in recording["frames"][0]["instances"]:  # recorded just after the start, when routers are cold
        for page in instance["http"].values():
            page["body"] = re.sub(r'(tnt_info_uptime\{.*\} |"uptimeSeconds":|"timestamp":)', r"\g<1>1000", page["body"])
    with StandIn(recording) as standin:
        standin.grant()
        standin.override(PAGE, {"columns": [["u", 25], ["bucket_id", 20], ["col_1", 20]], "rows": []})
        if name.startswith("v25.5"):
            assert "--http-address" in refusal(standin)
        result = result_of(standin, "--http-address", standin.nodes[0].ports["http"].address, "--table", "products")
    assert by_replicaset(result["tables"][0], "buckets") == {"default_1": 1500, "default_2": 1500}


def test_a_terminal_gets_a_bar_with_the_time_to_go(standin):
    standin.override(PAGE, Delay(0.15))
    ours, theirs = pty.openpty()
    variables = environment(standin.password, TERM="xterm")
    with subprocess.Popen([*COMMAND, "audit", standin.address], stderr=theirs, stdout=subprocess.PIPE, env=variables):
        os.close(theirs)
        screen = b""
        while b"to go" not in screen:
            screen += os.read(ours, 4096)
        os.close(ours)
    assert b"Counting" in screen
