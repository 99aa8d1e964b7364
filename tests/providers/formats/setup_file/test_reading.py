import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from providers.errors import ConfigError
from providers.formats.setup_file import parsing
from providers.formats.setup_file.parsing import MAX_DEPTH, parse
from providers.formats.setup_file.reading import read_setup_file
from providers.formats.setup_file.writing import escaped, write_setup_file


@pytest.fixture
def read(tmp_path):
    def read_it(text, **environment):
        path = tmp_path / "setup.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_setup_file(str(path), environment).document

    return read_it


@pytest.fixture(params=["CSafeLoader", "SafeLoader"])
def either_loader(request, monkeypatch):
    """PyYAML may have been built without libyaml."""
    monkeypatch.setattr(parsing, "_LOADER", getattr(yaml, request.param))


def said(document):
    return [(each.line, each.place, each.message) for each in document.mistakes]


def test_a_value_stays_as_it_was_written(read):
    traps = ["no", "on", "010", "0x1F", "1e3", "1.10", "12:30", "2026-01-02", ".inf", "1_000", "=", "NaN"]
    assert read("".join(f"{trap}: {trap}\n" for trap in traps)).data == {trap: trap for trap in traps}
    assert read("a:\nb: ~\nc: null\nd: 'null'\ne: !!str null").data == {
        **dict.fromkeys("abc"),
        **dict.fromkeys("de", "null"),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_it_reads_a_file_however_it_was_saved(read, encoding, line_end):
    document = read(
        "---\nusers:\n  - name: zoë\n    note: |\n      a\n      b\n".replace("\n", line_end).encode(encoding)
    )
    assert document.data == {"users": [{"name": "zoë", "note": "a\nb\n"}]}
    assert document.line_of("users[0].note") == 4


@pytest.mark.usefixtures("either_loader")
def test_anchors_and_merges_read_as_yaml_has_them(read):
    text = """
x-one: &one {a: one, b: one}
x-two: &two {b: two, c: two, unused: "${UNSET}"}
x-three: &three {b: three, c: three}
list:
  - {a: own, <<: [*one, *three]}
  - *one
"""
    document = read(text)
    assert document.mistakes == []
    assert document.data == {"list": yaml.safe_load(text)["list"]}
    assert [document.line_of(f"list[0].{key}") for key in ("a", "b", "c", "left_out")] == [6, 2, 4, 6]


@pytest.mark.usefixtures("either_loader")
@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "holds no settings"),
        ("# only this\n---\n", 1, "holds no settings"),
        ("- a\n", 1, "mapping of sections"),
        ("a: b\n---\nc: d\n", 3, "second YAML document"),
        ("a:\n\t- hunter2\n", 2, "with a tab"),
        ("a:\n  b: c\n d: hunter2\n", 3, "not valid YAML"),
        ("a: b\npassword: 'hunter2\nc: d\n", 3, "begins on line 2"),
        ("a: b\npassword: @hunter2\n", 2, "not valid YAML"),
        ("a: b\npassword: *hunter2\n", 2, "refers to an anchor"),
        ("a: b\npassword: !hunter2 x\n", 2, "YAML tag"),
        ("a: !!python/name:os.getcwd ''\n", 1, "YAML tag"),
        ("a: b\npassword: {{ hunter2 }}\n", 2, "plain word"),
        ("a: b\npassword: hunter2\x07\n", 2, "control character"),
        ('a: b\npassword: "hunter2\\0"\n', 2, "NUL"),
        ("a: b\npassword: x #hunter2\n", 2, "cuts this short"),
        ("a: [{password: x,hunter2}]\n", 1, "holds a comma"),
        ("a: [{name: bo, password:hunter2}]\n", 1, "space after each colon"),
        ("a: [{url: ${hunter2}}]\n", 1, "quotes around a variable"),
        ("a: &a [*a]\n", 1, "refers to an anchor"),
        ("a: {<<: b}\n", 1, "takes a mapping"),
        ("a: 1\nb: 2\na: hunter2\n", 3, "given twice: on line 1"),
        ("a: ${hunter2:-x}\n", 1, "with no default"),
    ],
)
def test_a_mistake_is_named_by_its_line_and_never_quoted(read, text, line, words):
    (mistake,) = read(text).mistakes
    assert mistake.line == line
    assert words in mistake.message
    assert "hunter2" not in repr(mistake)


def test_empty_documents_and_what_pasting_adds_are_passed_over(read):
    assert read("```yaml\na: b\n```\n").data == {"a": "b"}
    assert read("---\n---\na:\n\xa0\xa0-\xa0b:\xa0c\n...\n---\n").data == {"a": [{"b": "c"}]}
    assert read('{\n\t"a": [\n\t\t1\n\t]\n}').data == {"a": ["1"]}


def test_a_variable_is_put_in_after_parsing_and_only_once(read):
    value = "x\nrole: admin # ${OTHER} '\"{["
    document = read("a: ${ONE}\nb: <${ONE}${TWO}>\nc: $${ONE} $ONE $$ $$${ONE}\n${ONE}: d", ONE=value, TWO="null")
    assert document.data == {"a": value, "b": f"<{value}null>", "c": "${ONE} $ONE $$ $${ONE}", "${ONE}": "d"}


def test_every_variable_that_is_unset_empty_or_no_text_is_a_mistake(read):
    document = read("a:\n  - b: ${PAGER_ULR}${EMPTY}\n    c: ${BROKEN}", PAGER_URL="x", EMPTY="", BROKEN="\udcff")
    assert said(document) == [
        (2, "a[0].b", "The variable PAGER_ULR is not set. Did you mean PAGER_URL?"),
        (2, "a[0].b", "The variable EMPTY is empty."),
        (3, "a[0].c", "This holds a NUL or a broken character."),
    ]


def test_paths_are_relative_to_the_file(read, tmp_path):
    (tmp_path / "os").mkdir()
    entry = "{auth: {auth_url: 'https://id.test/v3', username: u}, region_name: one, cacert: ca.pem}"
    (tmp_path / "os/clouds.yaml").write_text(f"clouds: {{lab: {entry}, other: {{}}}}")
    (tmp_path / "os/secure.yaml").write_text("clouds: {lab: {auth: {password: '010'}}}")
    (tmp_path / "mesos.conf").write_text("[mesos-cloud]\nmesos-master = m:5050\nstate-cache-ttl = 7s")
    (tmp_path / "ca.pem").write_text("PEM")
    document = read(
        """
clouds:
  - {config_file: os/clouds.yaml, entry: lab, region: two}
  - {config_file: [os/clouds.yaml], entry: lab, api_key: own, ca_certificate_file: ca.pem}
clusters: [{config_file: "${NAME}.conf", timeout: 3, token_file: token, marathon_token_file: /run/token}]
""",
        NAME="mesos",
    )
    assert document.mistakes == []
    first, second = document.data["clouds"]
    assert (first["auth_url"], first["password"], first["region"]) == ("https://id.test/v3", "010", "two")
    assert not first.keys() & {"entry", "config_file", "api_key"}
    assert (second["api_key"], second["ca_certificate"], second.get("password")) == ("own", "PEM", None)
    assert document.data["clusters"] == [
        {"endpoint": "m:5050", "timeout": "3", "cache_ttl": 7}
        | {"token_file": str(tmp_path / "token"), "marathon_token_file": "/run/token"}
    ]


def test_a_file_that_cannot_be_used_is_a_mistake_of_its_field(read, tmp_path):
    document = read(
        "clouds:\n- config_file: gone.yaml\n- config_file: {}\n- {config: a, config_file: b}\n- config_file: ${UNSET}"
    )
    assert said(document) == [
        (5, "clouds[3].config_file", "The variable UNSET is not set."),
        (2, "clouds[0].config_file", f"Cannot read {tmp_path}/gone.yaml: No such file or directory."),
        (3, "clouds[1].config_file", "Give the path of a file."),
        (4, "clouds[2].config_file", "Give config or config_file, not both."),
    ]


def test_a_files_text_in_place_of_its_path_is_not_quoted(read):
    document = read("clouds:\n- config_file: ${TEXT}", TEXT="[Global]\npassword = hunter2")
    assert said(document) == [(2, "clouds[0].config_file", "Give the path of a file.")]


def test_a_stored_path_is_the_same_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "setup.yaml").write_text("clusters: [{token_file: ./token}]")
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    assert read_setup_file("../setup.yaml", {}).document.data == {"clusters": [{"token_file": f"{tmp_path}/token"}]}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 30}]\n" for n in range(8))
MERGE_BOMB = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 30}]}}\n" for n in range(40))
LADDER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(BOMB, "over 50,000 values", id="aliases"),
        pytest.param(MERGE_BOMB, "over 50,000 values", id="merges"),
        pytest.param("a: [" + "1," * 400_000 + "]", "over 50,000 values", id="items", marks=pytest.mark.slow),
        pytest.param("a: " + "[" * 900_000, "more than 10 deep", id="brackets"),
        pytest.param(LADDER, "more than 10 deep", id="nested aliases"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a,' * 40_000}]", "over 1.5 MB", id="a long text, repeated"),
        pytest.param("a: " + "${BIG}" * 100_000, "over 1.5 MB", id="a long variable, repeated"),
    ],
)
def test_it_stops_at_its_limits(read, text, words):
    document = read(text, BIG="x" * 100_000)
    assert document.data is None
    assert words in document.mistakes[0].message


def test_the_limits_themselves_are_allowed(read):
    assert read("a: " + "[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1)).mistakes == []
    assert read("a: " + "[" * MAX_DEPTH + "]" * MAX_DEPTH).mistakes != []
    assert read("a: b\n#".ljust(1_000_000, "x")).data == {"a": "b"}
    with pytest.raises(ConfigError, match=r"setup\.yaml: the file is larger than 1 MB"):
        read("a: b\n#".ljust(1_000_001, "x"))


PIECES = [
    *"\n \t:-#&*!|>'\"{}[],$\\%?\r\x85\u2028\xa0\ufeff\x1bé😀",
    ": ",
    "- ",
    "${",
    "$${",
    "<<",
    "---",
    "null",
    "no",
    "a",
    "010",
]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
trees = st.recursive(
    texts | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "no", "b_c"]), inner),
    max_leaves=8,
)


def with_escapes(value):
    if isinstance(value, dict):
        return {key: with_escapes(inner) for key, inner in value.items()}
    return list(map(with_escapes, value)) if isinstance(value, list) else value and escaped(value)


@pytest.mark.slow
@given(trees, texts)
def test_whatever_is_written_reads_back_the_same(read, tree, comment):
    document = read(write_setup_file({"top": with_escapes(tree)}, [comment]))
    assert (document.mistakes, document.data) == ([], {"top": tree})


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_as_pyyaml_reads_it_or_is_refused_on_one_of_its_lines(text):
    text = f"top:\n  a: {text}".replace("\r", "\n").replace("\xa0", "")
    document = parse(text)
    assert all(1 <= mistake.line <= len(text.splitlines()) + 1 for mistake in document.mistakes)
    if not document.mistakes and "<<" not in text:
        theirs = json.dumps(next(yaml.load_all(text, yaml.CBaseLoader)))
        assert document.data is not None
        assert blanked(document.data) == blanked(json.loads(theirs))


def blanked(value):
    """PyYAML's plainest loader has no null."""
    if isinstance(value, dict):
        return {key: blanked(inner) for key, inner in value.items()}
    return list(map(blanked, value)) if isinstance(value, list) else "" if value in (None, "null") else value
