"""YAML changes no value silently, gives away no secret, and cannot be made to run away."""

import codecs
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwatch import config
from shardwatch.errors import UsageError
from shardwatch.settings import Settings

CLUSTER = "clusters:\n- addresses: postgres://monitor@db:4327\n"
SECRET = "Zq7marker"


@pytest.mark.parametrize("text", ["012345", "12:30", "no", "1.10", "0x1F", "1e3", "2027-01-02", "a#b", "=", "заказы"])
def test_text_stays_as_written(load, text):
    [cluster] = load(f"{CLUSTER}  name: {text}  # a comment\n  weights:\n    {text}: 010").clusters
    assert (cluster.name, cluster.weights) == (text, {text: 10})


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("user: abc #def", "cut short by a #"),
        ("user: #def", "has no value"),
        ("user: null", "has no value"),
        ("user: abc\n    def", "runs on into the next line"),
        ("user: |\n    abc\n", "line break"),
        ('password_file: "C:\\new\\a"', "safe only in 'single quotes'"),
        ('password_file: "C:\\Users"', "not valid YAML"),
        ('user: "\\ud800"', "invisible character"),
        ("user: !abc def", "tags are not supported"),
        ("user: [abc]", "must be a single value"),
        ("tables: {exclude: [*_tmp]}", "put quotes around"),
        ("addresses: postgres://monitor@db:1", "given twice, first on line 2"),
        ("<<: abc", "<< takes a map"),
        ("user: 'abc\n  name: x", "not valid YAML"),
    ],
)
def test_a_value_that_yaml_would_change_is_refused(mistakes, line, said):
    [mistake] = mistakes(f"{CLUSTER}  {line}")
    assert mistake.startswith("3: ")
    assert said in mistake


def test_a_second_document_is_not_ignored(mistakes):
    assert mistakes(f"---\n{CLUSTER}---\n{CLUSTER}") == ["5: column 1: a second document starts here: remove the ---"]


def test_anchors_and_merge_keys(load):
    first, second = load("""
        x-fast: &fast {interval: 1s, timeout: 1s}
        clusters:
          - &shop
            user: monitor
            <<: [*fast, {interval: 9s, max_series: 9}]
            addresses: postgres://a:1
          - timeout: 3s
            <<: *shop
            addresses: postgres://b:1
    """).clusters
    assert (first.name, first.user, first.interval, first.timeout, first.max_series) == ("a:1", "monitor", 1, 1, 9)
    assert (second.name, second.user, second.interval, second.timeout, second.max_series) == ("b:1", "monitor", 1, 3, 9)


def test_a_mistake_under_an_anchor_is_told_once(mistakes):
    clusters = "".join(f"- {{<<: *all, addresses: 'postgres://monitor@db:{port}'}}\n" for port in (1, 2, 3))
    assert mistakes(f"x-all: &all\n  intervl: 1s\nclusters:\n{clusters}") == [
        "2: clusters[0].intervl: unknown key; did you mean interval?"
    ]


def laughs(seed, shape):
    return f"x-0: &a0 {seed}\n" + "".join(f"x-{n + 1}: &a{n + 1} {shape % (f'*a{n},' * 9)}\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (2**20 + 1), "larger than 1 MiB"),
        ("[" * 100_000, "nested over 20 levels"),
        (laughs("ha", "[%s]"), "aliases expand to over 4 MiB"),
        (laughs("{}", "{<<: [%s]}"), "aliases expand to over 4 MiB"),
        ("clusters: &a [*a]", "names no earlier &anchor"),
        ("".join(f"key{n}: 1\n" for n in range(500)), "stopped after 100 mistakes"),
        ('a: "\\UFFFFFFFF"', "out of range"),
    ],
    ids=["size", "nesting", "aliases", "merges", "recursion", "mistakes", "escape"],
)
def test_limits(mistakes, text, said):
    assert said in mistakes(text)[-1]


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_files_from_windows(load, mistakes, mark, encoding):
    def saved(text):
        return mark + text.replace("\n", "\r\n").encode(encoding)

    assert load(saved(f"{CLUSTER}  name: заказы # мы\n")).clusters[0].name == "заказы"
    assert mistakes(saved(f"{CLUSTER}  name: заказы #1\n"))[0].startswith("3: clusters[0].name: is cut short")


def test_a_file_in_a_code_page_is_refused_with_its_line(mistakes):
    [mistake] = mistakes(f"{CLUSTER}  name: заказы".encode("cp1251"))
    assert mistake == "3: this is not plain text in UTF-8: save the file as UTF-8"


def test_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read .*absent\.yml: No such file"):
        config.load(tmp_path / "absent.yml")


printable = st.text(min_size=1, max_size=12).filter(lambda text: text.isprintable() and text.strip())


@given(printable, printable, st.sampled_from([yaml.safe_dump, lambda tree: json.dumps(tree, ensure_ascii=False)]))
def test_what_a_program_writes_is_read_back(load, name, table, dump):
    tree = {"clusters": [{"name": name, "addresses": "postgres://monitor@db:1", "tables": {"exclude": [table]}}]}
    [cluster] = load(dump(tree).encode()).clusters
    assert (cluster.name, cluster.tables.exclude) == (name, (table,))


KEYS = ["addresses", "password", "password_file", "password_env", "tls", "interval", "weights", "address_map", "checks"]
symbols = st.text("@*!&%#:,{}[]'\"\\|>?- ", max_size=3)


@settings(max_examples=400)
@given(st.sampled_from(KEYS), st.sampled_from(["", "postgres://u:"]), symbols, symbols, st.booleans())
def test_no_error_quotes_a_secret(mistakes, key, prefix, before, after, flow):
    entry = f"{key}: {prefix}{before}{SECRET}{after}"
    text = f"wrong: 1\nclusters: [{{{entry}}}]" if flow else f"wrong: 1\nclusters:\n- {entry}"
    assert SECRET not in "".join(mistakes(text))


words = st.sampled_from(
    [*KEYS, "clusters", "rules", "selector", "name", "DataSkew", "hold", "postgres://a:1", "1s", "<<"]
)
trees = st.recursive(
    words | st.none() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=8,
)
documents = st.one_of(
    st.binary(max_size=30),
    st.lists(words | symbols | st.sampled_from(["\n", ": ", "\n  ", "- ", "&a ", "*a"])).map("".join).map(str.encode),
    st.dictionaries(words, trees).map(lambda tree: yaml.safe_dump({"clusters": [tree], **tree}).encode()),
)


@settings(max_examples=300)
@given(documents)
def test_any_file_gives_settings_or_a_usage_error(load, file, document):
    try:
        outcome = load(document)
    except UsageError as error:
        outcome = str(error)
    assert isinstance(outcome, Settings) or outcome.startswith(f"{file}:")
