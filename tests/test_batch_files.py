"""What a batch reads and writes: its clips, their hints, what counts as done, the table and the sheet."""

import csv
import io
import os
import unicodedata
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from kinerig.backend.batch.clips import find_clips, folded, name_takes
from kinerig.backend.batch.hints import read_hints
from kinerig.backend.batch.layout import Record, open_layout
from kinerig.backend.batch.summary import Row, sheet, table
from kinerig.backend.batch.work import Work
from kinerig.backend.errors import KinerigError
from kinerig.backend.views.ledger import Origin, open_ledger, sharing
from kinerig.backend.workspace import Workspace
from kinerig.commands.batch import hint_columns

CLIPS = [unicodedata.normalize("NFD", "Tür.mp4"), "day 1/lid.mov", "lid.mov", "lid.mp4"]
TABLE = 'clip,box,keep,length,masks\nTür,"1, 2,30,40","5, 6,7 8,9,10",0.31,\nday 1/lid.mov,,,,maps/lid\n'
SEMICOLONS = "clip;box;keep;length;masks\nTür;1, 2,30,40;5, 6,7 8,9,10;0,31;\nday 1\\lid.mov;;;;maps\\lid\n"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def bench_for(*answers):
    """Each job gets the next answer. One that is a function is called, and an exception is raised."""
    left = iter(answers)

    def run(_job, alone=False):
        if isinstance(answer := next(left), BaseException):
            raise answer
        return answer() if callable(answer) else answer

    return SimpleNamespace(run=run, notes=[])


def publish(work, result):
    touch(work.take, f"{result}/record.json")
    Workspace(work.take).write_header(result=result)
    work.layout.write(work.layout.thumbnail(work.name), b"")


def test_clips_are_found_at_any_depth_and_clutter_is_not(tmp_path):
    wanted = ["2.MOV", "10.mp4", "nerf/transforms.json", "trip/a.mkv"]
    touch(tmp_path, *wanted, "stills/1.png", "stills/2.png", "nerf/images/1.png", "nerf/images/2.png")
    touch(tmp_path, ".hidden.mp4", "._2.MOV", "notes.txt", "1.jpg", "2.jpg", "__MACOSX/a.mp4", ".trash/a.mp4")
    touch(tmp_path, "trip/masks/1.png", "trip/masks/2.png", "trip/transforms.json", "logo/only.png")
    touch(tmp_path, "take/take.json", "take/preview.mp4", "out/.kinerig-batch/lock", "out/a.mp4")
    (tmp_path / "trip" / "loop").symlink_to(tmp_path)
    assert find_clips(tmp_path) == [*wanted[:3], "stills/", wanted[3]]
    with pytest.raises(KinerigError, match="holds no videos"):
        find_clips(tmp_path / "logo")


def test_takes_have_distinct_portable_names_that_later_clips_do_not_change():
    earlier = name_takes(["lid.mp4"], {"...mp4": "../outside"})
    odd = [
        "LID.mov",
        "lid.mp4",
        "lid/",
        "a/b.mp4",
        "a-b.mp4",
        "con.mp4",
        "...mp4",
        'x:"?\n\udcff.mp4',
        "é" * 120 + ".mp4",
    ]
    names = name_takes(odd, earlier)
    assert [names[clip] for clip in odd[:8]] == ["LID-2", "lid", "lid-3", "a-b", "a-b-2", "_con", "clip", "x_____"]
    assert len(set(map(folded, names.values()))) == len(odd) and len(names[odd[-1]].encode()) <= 100


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SEMICOLONS.encode("cp1252"),
        SEMICOLONS.replace(";", "\t").replace("0,31", "0.31").encode("utf-16"),
        (
            "My clips,,\n\n" + TABLE.replace("clip,box", " Clip, --Box").replace("masks", "masks,Notes") + ",,,\n"
        ).encode(),
    ],
)
def test_hints_are_read_as_people_save_them(tmp_path, content):
    (tmp_path / "hints.csv").write_bytes(content)
    assert read_hints(tmp_path / "hints.csv", hint_columns(), CLIPS) == {
        CLIPS[0]: {"box": ["1, 2,30,40"], "keep": ["5, 6,7", "8,9,10"], "length": ["0.31"]},
        CLIPS[1]: {"masks": [tmp_path / "maps" / "lid"]},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,box\n", "a column named clip"),
        ("clip,boxes\n", "a column 'boxes'"),
        ("clip,output\n", "a column 'output'"),
        ("clip,correction\n", "a column 'correction'"),
        ("clip,box,box\n", "two columns"),
        ("clip,box\nlid.mp4,1,2,3,4\n", "Line 2 .* in quotes"),
        ("clip,box\nlid,\n", "both lid.mov and lid.mp4"),
        ("clip,box\n\ndoor.mp4,\n", "Line 3 .* no clip"),
        ("clip,box\nlid.mp4,\nLID.MP4,\n", "second about lid.mp4"),
    ],
)
def test_a_mistake_in_the_hints_is_named(tmp_path, text, cause):
    (tmp_path / "hints.csv").write_text(text)
    with pytest.raises(KinerigError, match=cause):
        read_hints(tmp_path / "hints.csv", hint_columns(), CLIPS)


def test_a_clip_is_done_until_its_files_its_options_or_its_take_change(tmp_path):
    touch(tmp_path, "a.mp4", "masks/1.png")
    options = {"quality": ["draft"], "masks": [tmp_path / "masks"]}
    with open_layout(tmp_path / "out") as layout:

        def work(endings=(), **changes):
            return Work.of(layout, "a", tmp_path / "a.mp4", options | changes, endings)

        def finish():
            publish(work(), "stages/result")
            layout.store(layout.record("a"), Record(key=work().key, result="stages/result"))
            return work().is_done()

        assert not work().is_done() and finish()
        touch(tmp_path, "masks/.DS_Store", "masks/Thumbs.db")
        assert work().is_done() and not work(quality=["best"]).is_done() and not work((".glb",)).is_done()
        for change in (
            lambda: os.utime(tmp_path / "a.mp4", (1, 1)),
            lambda: (tmp_path / "masks" / "1.png").write_text("other"),
            (work().take / "take.json").unlink,
        ):
            change()
            assert not work().is_done() and finish()

        touch(layout.folder, "exports/a.glb")
        with pytest.raises(KinerigError, match="not as the batch wrote it"):
            work((".glb",))(bench=None)


def test_a_take_that_the_user_has_corrected_is_kept_when_its_clip_is_redone(tmp_path):
    touch(tmp_path, "a.mp4")
    with open_layout(tmp_path / "out") as layout:
        work = Work.of(layout, "a", tmp_path / "a.mp4", {"quality": ["best"]}, ())
        publish(work, "stages/corrected")
        layout.store(layout.record("a"), Record("pictures", "draft", "draft", made="stages/first"))
        work(bench_for(("pictures", "best"), None, {}))
        assert "replaced/1-a" in work.record().notes[0]
    assert (tmp_path / "out/replaced/1-a/stages/corrected/record.json").exists()


def test_a_failed_clip_that_the_user_has_finished_is_kept(tmp_path):
    touch(tmp_path, "a.mp4")
    with open_layout(tmp_path / "out") as layout:
        work, best = (Work.of(layout, "a", tmp_path / "a.mp4", each, ()) for each in ({}, {"quality": ["best"]}))
        with pytest.raises(KinerigError, match="Nothing moves"):
            work(bench_for(("pictures", "plain"), KinerigError("Nothing moves.")))
        publish(work, "stages/own")
        work(bench_for(("pictures", "plain"), {}))
        assert work.is_done() and work.record().result == "stages/own"
        best(bench_for(("pictures", "best"), lambda: publish(best, "stages/best"), {}))
        assert best.is_done()
    assert (tmp_path / "out/replaced/1-a/stages/own/record.json").exists()


def test_a_run_that_is_stopped_just_after_an_export_resumes(tmp_path):
    touch(tmp_path, "a.mp4")
    with open_layout(tmp_path / "out") as layout:
        work = Work.of(layout, "a", tmp_path / "a.mp4", {}, (".glb",))

        def export():
            layout.write(layout.export("a", ".glb"), b"whole")

        def export_and_stop():
            export()
            raise InterruptedError

        with pytest.raises(InterruptedError):
            work(bench_for(("pictures", "plain"), lambda: publish(work, "stages/first"), {}, export_and_stop))
        assert not work.is_done()
        work(bench_for(export))
        assert work.is_done()


def test_an_output_is_refused_if_it_holds_other_files_or_another_batch_is_running(tmp_path):
    with open_layout(tmp_path / "out"), pytest.raises(KinerigError, match="Another batch"):
        open_layout(tmp_path / "out").__enter__()
    assert not list(tmp_path.iterdir())
    touch(tmp_path, "clips.csv")
    with pytest.raises(KinerigError, match="holds other files"):
        open_layout(tmp_path).__enter__()


def test_users_text_stays_text_in_the_table_and_the_sheet(tmp_path):
    names = ['=HYPERLINK("x"),1.mp4', " @a.mp4", "-1.mp4", "<script>開く\n&.mp4", "\udcff.mp4"]
    done = Row(names[3], "50% #1", Record(facts={"summary": "<b>", "frames": 3}))
    rows = [*(Row(name, "a", error="+<i>") for name in names), done, replace(done, record=None)]
    content = table(rows)
    cells = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert content.startswith(b"\xef\xbb\xbf") and cells[0]["error"] == "'+<i>"
    assert [row["clip"] for row in cells[:5]] == [*(f"'{name}" for name in names[:3]), names[3], "\\udcff.mp4"]
    assert [row["status"] for row in cells[4:]] == ["failed", "done", "waiting"]

    touch(tmp_path, "picture")
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(sheet("</title>", rows, [tmp_path / "picture"] * len(rows)).decode())
    assert {names[3], "+<i>", "<b>", "</title>", "5 failed"} <= set(texts)
    assert "takes/50% #1/preview.mp4" in [unquote(dict(values)["href"]) for tag, values in tags if tag == "a"]


def test_a_render_folder_knows_the_files_of_all_its_writers(tmp_path):
    with open_ledger(tmp_path), sharing(), open_ledger(tmp_path) as one, open_ledger(tmp_path) as other:
        with (
            one.adding("a.png", Origin("asked", "one")) as first,
            other.adding("a.png", Origin("asked", "two")) as second,
        ):
            first.write_text("same")
            second.write_text("same")
        with other.adding("b.png", Origin("asked", "two")) as draft:
            draft.write_text("b")
    with open_ledger(tmp_path) as ledger:
        assert [ledger.claim(file, "asked", False) for file in ("a.png", "b.png")] == [{"one", "two"}, {"two"}]
