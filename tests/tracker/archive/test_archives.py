"""Archives carry every kind of run between stores, and an import is whole or nothing."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pytest
from support import ROOT

import stressdb
from stressdb import StressdbError
from stressdb.tracker.archive import manifest
from stressdb.tracker.store import annotations, tables
from stressdb.tracker.store.transfer.arrow_tables import TABLES

SMALL = {"learners": 3, "words": 40, "checkpoints": 2}
WINDOWS = SMALL | {"lengths.max": 3, "teachers": "window-right-2,fixed-left-3"}
PRIVATE_DIRECTORY = "private data, 2026"


class Halving(stressdb.WordLearner):
    def update(self, values, word, random):
        return values / 2


def fill_store(store, directory):
    """Store a run of each kind, and delete the files that they read."""
    directory.mkdir()
    for name in ("clusters.csv", "gang.csv", "lexicon.csv", "trials.csv"):
        shutil.copy(ROOT / "examples" / name, directory)
    (directory / "channel.csv").write_text("form,heard,probability\nkept,deleted,0.1\n")
    (directory / "counts.csv").write_text("group,count\n2,5\n3,2\n")

    def run_study(name, study, settings, **options):
        return stressdb.run(study, settings, name=name, store=store, mirror=False, **options)

    plain = run_study("plain", "windows", WINDOWS | {"teachers": []}, tags=["paper"], note="Ünïcode ˈnote")
    plain.fit(counts=directory / "counts.csv")
    annotations.replace_annotations(plain.stored, "", {"mlflow.note.content": "Typed in MLflow"})
    stressdb.extend(plain, 2, name="extended", mirror=False)
    run_study("fitted", directory / "clusters.csv", {"prior.sd": 10})
    run_study("mixed", directory / "trials.csv", {"effects.speaker": "all"})
    run_study("frame", pd.read_csv(directory / "gang.csv"), {})
    run_study("lexicon", "windows", SMALL | {"lexicon.file": directory / "lexicon.csv", "teachers": "lexicon"})
    agents = {"agents.count": 2, "channel.file": directory / "channel.csv", "typology.factorial": "hg"}
    run_study("agents", directory / "gang.csv", SMALL | agents)
    run_study("populations", "windows", WINDOWS | {"chains.size": 2, "chains.generations": 2})
    run_study("user", "windows", WINDOWS | {"learning.algorithm": Halving})
    files = [str(directory / name) for name in ("gang.csv", "clusters.csv")]
    stressdb.sweep(files[0], {"tableaux.file": files}, SMALL, name="swept", store=store, mirror=False)
    shutil.rmtree(directory)


def read_views(store):
    frames = {view: stressdb.sql(f"SELECT * FROM {view}", store) for view in stressdb.sql(store=store).iloc[:, 0]}
    return {view: frame.sort_values(list(frame.columns), ignore_index=True) for view, frame in frames.items()}


def rewrite_archive(source, changes):
    """Write edited.zip, with the members in `changes` replaced or, where the value is None, removed."""
    with zipfile.ZipFile(source) as original, zipfile.ZipFile("edited.zip", "w") as edited:
        for name, content in ({name: original.read(name) for name in original.namelist()} | changes).items():
            if content is not None:
                edited.writestr(name, content)
    return "edited.zip"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A store with every kind of run, and its archive."""
    directory = tmp_path_factory.mktemp("original")
    store = stressdb.Store(directory / "store")
    with pytest.MonkeyPatch.context() as patch:
        arguments = ["run", str(directory / PRIVATE_DIRECTORY / "gang.csv"), f"--store={directory}/store"]
        patch.setattr(
            sys, "argv", ["/opt/lab/bin/stressdb", *arguments, "--db", "postgresql://lab:hunter2@db.example/lab"]
        )
        fill_store(store, directory / PRIVATE_DIRECTORY)
    return store, stressdb.archive(*range(1, 10), "swept", to=directory / "all.zip", store=store)


def test_round_trip_between_databases_keeps_every_view(original, postgres):
    first, file = original
    second, third = stressdb.Store(db=postgres.create_database(f"t{uuid4().hex}")), stressdb.Store("third")
    stressdb.import_archive(stressdb.archive(stressdb.import_archive(file, second), to="back.zip"), third)
    expected, views = read_views(first), read_views(third)
    assert all(len(frame) for frame in expected.values())
    for view, frame in read_views(second).items():
        times = ["created_at", "finished_at"] if view == "runs" else []  # SQLite gives them as text.
        pd.testing.assert_frame_equal(
            frame.drop(columns=times), views[view].drop(columns=times), check_dtype=False, rtol=1e-12
        )
    for view, column in [("parameters", "value"), ("axes", "value"), ("provenance", "value"), ("results", "options")]:
        has_path = expected[view][column].str.contains(str(file.parent), regex=False)
        assert has_path.any()
        expected[view] = expected[view][~has_path]
        assert len(views[view]) == len(has_path)
        views[view] = views[view].merge(expected[view])
    for view, frame in expected.items():
        assert views[view].equals(frame.reset_index(drop=True)), view


def test_every_table_of_a_run_is_copied_or_is_a_cache():
    omitted = {table.name for table in tables.metadata.sorted_tables} - {table.name for table in TABLES}
    assert omitted == {"data_file", "deleted_run", "run_attachment", "run_counter", "run_mirror", "run_summary"}


def test_archive_has_no_path_or_password(original):
    with zipfile.ZipFile(original[1]) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    frames = {
        name: pd.read_parquet(io.BytesIO(content)) for name, content in contents.items() if name.endswith("parquet")
    }
    texts = [frame.to_csv() for frame in frames.values()] + [content.decode("latin-1") for content in contents.values()]
    texts += [
        zipfile.ZipFile(io.BytesIO(model)).read("names.npy").decode("latin-1")
        for model in frames["tables/model.parquet"].content
    ]
    for secret in (original[1].parent.name, "private data", "2026/", "hunter2", "db.example", "/opt/lab"):
        assert not [text for text in texts if secret in text], secret
    assert all(Path(name).stem in contents["README.txt"].decode() for name in frames)


def test_imported_runs_work_without_the_original_files(original):
    runs = stressdb.import_archive(original[1])
    for run in runs:
        assert set(run.verify(3).verdict) == {"identical"}
        pd.testing.assert_frame_equal(run.summary(), stressdb.load(run.id, original[0]).summary())
    agents = stressdb.load("agents")
    stressdb.extend(agents, 1, mirror=False).export("out")
    assert stressdb.run("out/study.toml", mirror=False).grammar() == agents.grammar()
    shutil.unpack_archive(original[1], "unzipped")
    for name in ("fitted", "frame", "lexicon", "agents"):
        run = stressdb.load(name)
        repeated = stressdb.run(f"unzipped/run-{run.id}/study.toml", mirror=False)
        assert repeated.grammar() == run.grammar()


def test_second_import_adds_nothing_and_taken_names_are_reported(original, store, cli):
    for name in ("plain", "swept"):
        stressdb.run("windows", WINDOWS, name=name, mirror=False)
    cli("import", stressdb.archive("plain", 10, to="part.zip", store=original[0]))
    result = cli("import", original[1])
    assert result.out.split() == ["3", *map(str, range(5, 13)), "4", "13"]
    assert "Already in the store, and left unchanged: 3, 4." in result.err
    runs = stressdb.sql("SELECT * FROM runs ORDER BY run_id").set_index("run_id")
    assert (runs.name[3], runs.parent_run_id[5], runs.sweep[4], runs.sweep[13]) == ("plain.2", 3, "swept.2", "swept.2")
    assert "Imported" not in cli("import", original[1]).err
    assert len(stressdb.runs()) == 13


def test_taken_name_is_reported(original, cli):
    stressdb.run("windows", WINDOWS, name="fitted", mirror=False)
    assert "'fitted' is taken, so it was imported as 'fitted.2'" in cli("import", original[1]).err


def test_deleting_runs_deletes_their_files_and_they_can_be_imported_again(original):
    file = stressdb.archive("fitted", to="fitted.zip", store=original[0])
    stressdb.import_archive(file)[0].delete()
    with stressdb.Store().connect() as connection:
        assert connection.execute(tables.data_file.select()).all() == []
    (run,) = stressdb.import_archive(file)
    assert (run.id, stressdb.sync()) == (2, 1)


def test_killed_import_leaves_the_store_as_it_was(original, store):
    stressdb.run("windows", WINDOWS, mirror=False)
    before = read_views(store)
    program = f"""
import os, stressdb
from stressdb.tracker.store.transfer import incoming
insert_arrow = incoming.insert_arrow
def insert_and_exit(connection, table, rows):
    insert_arrow(connection, table, rows)
    if table.name == "batch_learner":
        os._exit(9)
incoming.insert_arrow = insert_and_exit
stressdb.import_archive({str(original[1])!r})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert all(frame.equals(before[view]) for view, frame in read_views(store).items())
    assert stressdb.import_archive(original[1])[0].id == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"run-1/study.toml": b"seed = 2"}, "edited or damaged: run-1/study.toml does not match its checksum"),
        ({"tables/run_tag.parquet": None}, "tables/run_tag.parquet was removed"),
        ({"../outside.py": b"print(1)"}, r"\.\./outside.py was added"),
        ({"manifest.json": None}, "no archive of stressdb"),
        ({"manifest.json": b"{"}, "manifest.json is invalid"),
        ({"manifest.json": json.dumps({"stressdb_archive": 2})}, r"newer format \(2\)"),
    ],
)
def test_edited_or_newer_archive_is_refused(original, changes, message):
    with pytest.raises(StressdbError, match=message):
        stressdb.import_archive(rewrite_archive(original[1], changes))
    assert [path.name for path in Path().iterdir()] == ["edited.zip"]


def test_truncated_or_oversized_archive_is_refused(original, monkeypatch):
    content = original[1].read_bytes()
    for remainder in (content[:-100], content[300:], content[: len(content) // 2]):
        Path("cut.zip").write_bytes(remainder)
        with pytest.raises(StressdbError, match="truncated or damaged"):
            stressdb.import_archive("cut.zip")
    monkeypatch.setattr(manifest, "MAX_ARCHIVE_BYTES", 1_000)
    with pytest.raises(StressdbError, match="bytes; the limit is 1,000"):
        stressdb.import_archive(original[1])


def test_existing_file_is_replaced_only_with_force(original, cli):
    Path("taken.zip").write_text("mine")
    arguments = ["archive", "fitted", "--to", "taken.zip", "--store", original[0].folder]
    assert "exists" in cli(*arguments, code=2).err
    cli(*arguments, "--force")
    assert zipfile.is_zipfile("taken.zip")


@pytest.mark.parametrize("path", ["stressdb-store/stressdb.sqlite", "directory.zip"])
def test_force_replaces_only_a_zip_file(path):
    run = stressdb.run("windows", WINDOWS, mirror=False)
    Path("directory.zip").mkdir()
    with pytest.raises(StressdbError, match=r"ends in \.zip"):
        stressdb.archive(run, to=path, force=True)


def test_relative_directories_are_removed_and_phonemic_forms_are_kept(monkeypatch):
    for directory in ("Jane's data", "other"):
        Path(directory).mkdir()
        Path(directory, "t.csv").write_text(f"input,output,n,Max /t/,Max /d/\nx,a,{len(directory)},1,0\nx,b,6,0,1\n")
    text = ["--note", "/pat/ deletes", "--tag=/t/-deletion", "--set", "description=/t/ and /d/"]
    paths = ["../Jane's data/t.csv", "--vary=tableaux.file=Jane's data/t.csv,C:\\a, b\\t.csv", "--store", "/a/store/"]
    monkeypatch.setattr(sys, "argv", ["stressdb", "run", *paths, *text])
    axes = {"tableaux.file": ["Jane's data/t.csv", "other/t.csv"], "grammar.without": [["Max /t/"], ["Max /d/"]]}
    runs = stressdb.sweep("other/t.csv", axes, mirror=False)
    stressdb.import_archive(stressdb.archive(runs, to="all.zip"), "imported")
    values = stressdb.sql("SELECT * FROM axes", "imported").groupby("key").value.unique()
    assert sorted(values["grammar.without"]) == ['["Max /d/"]', '["Max /t/"]']
    assert [bool(re.fullmatch(r"data-\w+/t\.csv", value)) for value in values["tableaux.file"]] == [True, True]
    (command,) = stressdb.sql("SELECT DISTINCT value FROM provenance WHERE key = 'command'", "imported").value
    assert shlex.split(command)[2:] == ["t.csv", "--vary=tableaux.file=t.csv,t.csv", "--store", "store/", *text]


def test_results_under_two_files_of_one_name_are_kept():
    run = stressdb.run("windows", WINDOWS | {"teachers": []}, mirror=False)
    for directory in ("first", "second"):
        Path(directory).mkdir()
        Path(directory, "counts.csv").write_text(f"group,count\n2,{len(directory)}\n3,2\n")
        run.fit(counts=f"{directory}/counts.csv")
    stressdb.import_archive(stressdb.archive(run, to="run.zip"), "imported")
    query = "SELECT options FROM results WHERE options != ''"
    options = stressdb.sql(query, "imported").options
    assert (set(options), len(options)) == ({"counts=counts.csv", "counts=counts.csv (2)"}, len(stressdb.sql(query)))


def test_partial_extension_states_its_learner_counts_and_rejoins_its_parent():
    parent = stressdb.run("windows", WINDOWS, mirror=False)
    child = stressdb.extend(parent, 4, teachers=["fixed-left-3"], mirror=False)
    stressdb.import_archive(stressdb.archive(child, to="child.zip"), "imported")
    stressdb.import_archive(stressdb.archive(parent, child, to="both.zip"), "imported")
    assert stressdb.sql("SELECT parent_run_id FROM runs WHERE run_id = 1", "imported").parent_run_id[0] == 2
    with zipfile.ZipFile("both.zip") as archive:
        assert archive.read("run-2/study.toml").startswith(b"# The teacher 'fixed-left-3' has 7 learners.")
        assert not archive.read("run-1/study.toml").startswith(b"#")


def test_stored_archive_of_format_1_imports(store):
    fitted, agents = stressdb.import_archive(ROOT / "tests/stores/archive-1.zip")
    assert fitted.summary().value.iloc[0] == pytest.approx(
        stressdb.run(ROOT / "examples/clusters.csv", mirror=False).summary().value.iloc[0]
    )
    assert len(stressdb.sql(f"SELECT * FROM agent_weights WHERE run_id = {agents.id}")) == 2 * 2 * 3 * 2
