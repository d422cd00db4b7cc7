import json
import subprocess
import sys
from pathlib import Path

import pytest

from herakit.engine.errors import InputError
from herakit.harness.files import BUILT_IN, MAX_FILE_BYTES, HarnessFiles, load_harness
from herakit.harness.mechanisms import MECHANISMS
from support.harnesses import ALL_CHECKS

EXAMPLE = Path(__file__).parents[2] / "examples" / "harness"
CLEAN = 'format = 1\n[permit]\ncancel_on = "changed"\n[recovery]\nretries = 3\n'


def folder(path: Path, manifest: str = CLEAN, **texts: str) -> Path:
    path.mkdir(exist_ok=True, parents=True)
    for name, text in {"harness.toml": manifest, **{f"{n}.md": t for n, t in texts.items()}}.items():
        (path / name).write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "manifest",
    [
        "\ufeff" + CLEAN.replace("\n", "  # why\r\n"),
        CLEAN.upper(),
        "```toml\n" + CLEAN.replace(" ", "\u00a0") + "```\n",
        'name = "mine"\nformat = "1"\n[recovery]\nretries = "3"\n[permit]\ncancel-on = " Changed"\n',
        CLEAN + 'enabled = "Yes"\nsources = "related"\n[links]\nenabled = false\npages = false\n',
        'format = 1\nlinks = false\npermit.cancel_on = "changed"\nrecovery = {retries = 3.0}\n',
    ],
)
def test_spelling_does_not_change_the_hash(tmp_path, manifest):
    clean = load_harness(folder(tmp_path / "a", instructions="One.\nTwo."))
    typed = load_harness(folder(tmp_path / "b", manifest, Instructions="\ufeffOne. \r\nTwo.\r\n\r\n"))
    assert typed.content == clean.content
    assert (typed.mechanisms["recovery"].retries, typed.instructions) == (3, "One.\nTwo.")


def test_every_edit_and_variant_changes_the_hash_and_survives_a_folder_and_the_log(tmp_path):
    base = load_harness("base")
    edits = [base.with_mechanism(name, v) for name, kind in MECHANISMS.items() for v in kind.variants]
    edits += [base, base.with_instructions("x"), base.with_playbook("x"), load_harness(EXAMPLE)]
    edits += [base.with_playbook("x").without_mechanism("playbook"), load_harness("guarded")]
    assert len({files.content.hash for files in edits}) == len(edits)
    for files in edits:
        files.write(tmp_path)
        assert load_harness(tmp_path) == files
        assert HarnessFiles.from_content(json.loads(files.content.data), files.name) == files


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("", "Add `format = 1`"),
        ("format = 2", "has format 2"),
        ("format = 1\n[permit", "not valid TOML"),
        ("format = 1\n[permits]", "no mechanism 'permits'. Did you mean 'permit'"),
        ("format = 1\n[permit]\nenable = true", r"\[permit\]: there is no setting 'enable'.*'enabled'"),
        ("format = 1\n[permit]\nenabled = 'maybe'", "Write true or false"),
        ("format = 1\n[permit]\n[Permit]", "given twice"),
        ("format = 1\n[permit]\nexempt = 3", "list of names"),
        ("format = 1\n[links]\nunread = 'some'", 'Choose from: "all", "none", "untried"'),
        ("format = 1\n[recovery]\nretries = 99", r"\[recovery\].*<= 10.*retries"),
        ("format = 1\nx = " + "[" * 5000, "nested too deeply"),
        ("#" * (MAX_FILE_BYTES + 1), "limit of 131,072 bytes"),
    ],
    ids=lambda text: text[-24:],
)
def test_errors_name_the_file_the_place_and_the_mend(tmp_path, manifest, message):
    with pytest.raises(InputError, match=rf"harness\.toml.*{message}"):
        load_harness(folder(tmp_path, manifest))


def test_names_and_paths_as_people_type_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    folder(tmp_path / "my harness")
    for typed in ("my harness/", '"./my harness"', "~/my harness", r".\my harness\harness.toml"):
        assert load_harness(typed).name == "my harness"
    assert [load_harness(f" {name.upper()}").name for name in BUILT_IN] == list(BUILT_IN)
    with pytest.raises(InputError, match="Did you mean 'guarded'"):
        load_harness("gaurded")
    with pytest.raises(InputError, match=r"has no harness\.toml"):
        load_harness(".")
    folder(tmp_path / "evolved" / "harness")
    with pytest.raises(InputError, match=r"holds one\. Give evolved.harness"):
        load_harness("evolved")
    folder(tmp_path / "base")
    with pytest.raises(InputError, match=r"Write \./base for the folder"):
        load_harness("base")


def test_length_counts_what_is_put_before_the_model():
    example = load_harness(EXAMPLE)
    described = len("How much more you may spend.")
    assert example.length == len(example.instructions) + len(example.playbook) + described
    assert example.with_mechanism("permit").length > example.length + 100


def test_built_ins():
    base, prompt, guarded = map(load_harness, BUILT_IN)
    assert "block" not in base.instructions and not base.mechanisms and not prompt.mechanisms
    assert prompt.instructions.startswith(base.instructions) and "'blocked'" in prompt.instructions
    assert " ".join(guarded.mechanisms) == "steps choices lookahead permit repeats effects sequence checklist"
    assert guarded.mechanisms["checklist"].replaces_permit
    assert {*guarded.mechanisms, *load_harness(ALL_CHECKS).mechanisms} == set(MECHANISMS)


def test_the_sandbox_and_the_solver_are_imported_only_on_use():
    code = "import sys, herakit.harness.runtime; print({'z3', 'pydantic_monty'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_reference_gives_every_setting_with_its_default():
    rows = (EXAMPLE.parents[1] / "docs" / "harnesses.md").read_text(encoding="utf-8").splitlines()
    for name, kind in MECHANISMS.items():
        for setting in kind.settings.__struct_fields__:
            default = json.dumps(getattr(kind.settings(), setting))
            assert any(f"`{name}.{setting}`" in row and f"| `{default}` |" in row for row in rows), setting
