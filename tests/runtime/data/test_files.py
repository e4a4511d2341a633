"""Users' own training data: tables, arrays and folders of images."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dlfc
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.formats import photos, tables
from support.networks import network

PAIR, GREY, COLOUR = "input vector(2)", "input image(4, 6, gray)", "input image(4, 6, rgb)"
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 3, 4, 6), np.uint8)
X, Y = np.arange(10.0).reshape(5, 2), np.array([1, 2, 3, 2, 1])


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(source, body, *target):
    notes = []
    return load_dataset(source, network(body).program, target=target, tell=notes.append), notes


def everything(data):
    """The samples and targets in the file's order, from before any were held out."""
    rows = np.concatenate([data.train.rows, data.test.rows])
    whole = Split.of(data.train.inputs, None).arrays()["input"].tolist()
    if data.train.targets is None:
        return whole, None
    return whole, np.concatenate([data.train.targets, data.test.targets])[rows.argsort()].tolist()


def table(text, *target, body=PAIR):
    Path("t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load("t.csv", body, *target)


def arrays(body, **named):
    np.savez("a.npz", **named)
    return load("a.npz", body)


def folder(*names):
    """The images are flat greys: 1, 2, 3 and so on."""
    for value, name in enumerate(names, start=1):
        Path("f", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (6, 4), value).save(Path("f", name))
    return "f"


@pytest.mark.parametrize(
    "text",
    [
        "a,b,kind\n1.5,-2,é b\n3,4,ant\n5,.25,é b",
        "\ufeffa;b;kind\r\n1,5;−2;é b\r\n;;\r\n\r\n3;4;ant\r\n5;0,25;e\u0301\xa0b\r\n",
        'Exported,2024\n\n"a","kind","b"\n"1.5","é b",-2\n3, ant ,4\n5,"é b",25e-2\n',
        ",Unnamed: 0,a,b,kind\n0,0,1.5,-2,é b\n1,1,3,4,ant\n2,2,5,.25,é b\n",
        "Title\t\t\t\nkind\ta\tb\t\né b\t1.5\t-2\t\nant\t3\t4\t\né b\t5\t.25\t\n",
        "a,b,kind\rcm,cm,name\r1.5,-2,é b\r3,4,ant\r5,.25,é b\r",
    ],
)
def test_tables_as_people_save_them(text):
    data, _ = table(text, "kind")
    assert everything(data) == ([[1.5, -2], [3, 4], [5, 0.25]], [1, 0, 1])
    assert (data.classes, data.columns) == (("ant", "é b"), ("a", "b"))


def test_numeric_targets_stay_as_they_are():
    data, _ = table("7,1,2\n1,3,4\n", "1")
    assert (*everything(data), data.classes, data.columns) == ([[1, 2], [3, 4]], [7, 1], None, None)
    data, _ = table("u;a;v;b\n0,1;1;300;2\n0,3;3;400;4\n", "v", "u")
    assert everything(data) == ([[1, 2], [3, 4]], [[300, 0.1], [400, 0.3]])
    assert everything(table("a,b\n1,2\n3,4")[0]) == ([[1, 2], [3, 4]], None)


@pytest.mark.parametrize("headings", ["0,1,y", "2019,2020,y", "a,2020,y"])
def test_headings_that_are_numbers(headings):
    assert everything(table(f"{headings}\n5,6,1\n7,8,0", "y")[0]) == ([[5, 6], [7, 8]], [1, 0])


def test_a_table_of_pixels_read_in_several_chunks(monkeypatch):
    monkeypatch.setattr(tables, "CELLS_AT_ONCE", 50)
    text = "\n".join(",".join(map(str, [9, *image[0].ravel()])) for image in PIXELS)
    data, notes = table(text, "1", body=GREY)
    assert everything(data) == (PIXELS[:, :1].tolist(), [9] * 5)
    assert data.train.inputs["input"].dtype == np.uint8
    assert "grey 4×6 images" in notes[0]
    data, _ = table(text + "\n9" + ",-0.5" * 24, "1", body=GREY)
    assert everything(data)[0] == [*PIXELS[:, :1].tolist(), [[[-0.5] * 6] * 4]]


@pytest.mark.parametrize(
    ("text", "target", "words"),
    [
        ("a,b,y\n1,2,0\n3,4,1", "", "(?s)rows of 3 values.*--target: the columns are `a`, `b` and"),
        ("a,b,y\n1,2,x\n3,4,z", "", "(?s)y .*one-hot: .*--target"),
        ("1,2,0\n3,4,1", "y", "no headings, so the columns are 1 to 3"),
        ("a,b,label\n1,2,0", "lable", "did you mean `label`"),
        ("y,b,y\n1,2,0", "y", "2 columns named `y`"),
        ("a,b,y\n1,2,0", "y y", "twice"),
        ("a,y\n1,2", "a y", "is left for the input"),
        ("a,b,y\n1,2,0", "y", "1 sample, too few"),
        ("a,b,y\n1,1e39,0\n3,4,1", "y", "too large for float32"),
        ("a,b,y\n1,2,0\n3,4,l\n5,6,1", "y", "holds `l`, which is not a number"),
        ("a,b,y\n1,2,$5\n3,4,$6", "y", "holds `.5`, which is not a number"),
        ('a,b,y\n1,2,"cat\n3,4,dog\n5,6,dog', "y", "t.csv:2: .* several lines"),
        ("a,b,y\n" + "".join(f"1,2,no. {n}\n" for n in range(30)), "y", "too many to be classes"),
        ("a,b,y\n" + "".join(f"1,2,{n} kg\n" for n in range(30)), "y", "holds `0 kg`"),
        ("a,b,y\n" + "".join(f"1,{n % 30} kg,0\n" for n in range(90)), "y", "holds `0 kg`"),
        ("a,b,y,z\n1,2,3,cat\n3,4,5,dog", "y z", "several targets must all be numbers"),
        ("a,b,y\n1,2,0\n3,4,1\n5,6", "y", "t.csv:4 has 2 values, but the table has 3"),
        ("a;b;y\n1,5;2;1.250\n3;4;1", "y", "mark in `1.250`"),
        ("a,b,y\n1,2,\n3,4,?", "y", "no row of .* has a value in column 3"),
        ("a,b,y\n1,2,0\n3,4O,1\n5,6,1", "y", "t.csv:3: column 2 .`b`. holds `4O`"),
        ("a,b,y\n" + "".join(f"1,${n}.50,0\n" for n in range(30)), "y", "t.csv:2: .* `.0.50`"),
        ('y,a,b\n0,1,"x\n1,2,y\n1,3,x', "y", "t.csv:2: .* several lines"),
        ("a,b,y\n1,2,0\n3,4,1".encode("utf-16")[:-1], "y", "damaged"),
        (bytes(range(256)), "y", "not text"),
        ("", "y", "no rows of data"),
    ],
)
def test_tables_that_cannot_be_used(text, target, words):
    with pytest.raises(dlfc.Error, match=words):
        table(text, *target.split())


def test_doubtful_classes_are_pointed_out():
    data, notes = table("a,b,y\n1,2,red fox\n3,4,redfox\n5,6,none\n7,8,7", "y")
    assert data.classes == ("7", "none", "red fox", "redfox")
    assert "`red fox` and `redfox` are spelled nearly alike" in notes[0]
    assert "only one sample" in notes[1] and "include `7` and `none`" in notes[2]


def test_case_and_a_last_point_make_no_class_unless_it_is_one_letter():
    labels = ["elm", "elm", "ELM", "elm.", "A", "A", "a", "a"]
    data, notes = table("a,b,y\n" + "".join(f"{n},2,{x}\n" for n, x in enumerate(labels)), "y")
    assert data.classes == ("A", "a", "elm")
    assert "`ELM` is read as `elm`" in notes[0]


@pytest.mark.parametrize(
    ("slip", "words"),
    [("c at", "nearly alike"), ("ｃａｔ", "is read as `cat`"), ("Total", "one sample of `Total`")],
)
def test_slips_in_labels_are_pointed_out(slip, words):
    assert words in table(f"a,b,y\n1,2,cat\n3,4,cat\n5,6,{slip}", "y")[1][0]


def test_a_targets_case_counts_only_where_it_must():
    assert table("a,b,PRICE\n1,2,3\n4,5,6", "price")[0].columns == ("a", "b")
    assert table("T,t,b\n1,2,3\n4,5,6", "t")[0].columns == ("T", "b")


def test_the_held_out_part_is_fixed_and_stratified():
    y = np.repeat([1, 2, 3], [80, 19, 1])
    data, _ = arrays("input vector(1)", x=np.arange(100), y=y[:, None])
    assert np.bincount(data.test.targets[:, 0], minlength=4).tolist() == [0, 16, 4, 0]
    for same in (y, np.eye(4)[y]):
        other, _ = arrays("input tensor(1, 1)", x=np.arange(100), y=same)
        assert np.array_equal(other.test.rows, data.test.rows)
    values, _ = arrays("input vector(1)", x=np.arange(100), y=np.arange(100) / 7)
    assert len(values.test) == 20
    assert 30 < values.test.rows.mean() < 70


def test_keras_keys_with_the_channels_last():
    x = PIXELS.transpose(0, 2, 3, 1)
    data, notes = arrays(COLOUR, x_train=x[:3], y_train=Y[:3], x_test=x[3:], y_test=Y[3:])
    assert np.array_equal(data.test.arrays()["input"], PIXELS[3:])
    assert data.test.arrays()["input"].dtype == np.uint8
    assert (data.test.targets.tolist(), data.held_out) == ([2, 1], False)
    assert notes == ["a.npz is N×4×6×3: read as channels last"]


@pytest.mark.parametrize("kind", ["U", "S"])
def test_text_labels_in_an_array(kind):
    data, notes = arrays(PAIR, X=X, y=np.array(list("bacab"), kind), extra=np.array([{}]))
    assert (everything(data), data.classes) == ((X.tolist(), [1, 0, 2, 0, 1]), ("a", "b", "c"))
    assert notes[0] == "a.npz: did not use `extra`"


def test_arrays_without_targets():
    data, _ = arrays(GREY, x=PIXELS[:, 0] / 255)
    assert data.train.targets is None
    np.save("x.npy", X)
    assert everything(load("x.npy", PAIR)[0]) == (X.tolist(), None)


def test_several_inputs():
    body = "left: input vector(2)\nright: input vector(2)\nadd(left, right)"
    data, _ = arrays(body, left=X, right=-X, y=Y)
    assert np.array_equal(data.test.arrays()["right"], -X[data.test.rows])
    with pytest.raises(dlfc.Error, match="no array for `right`"):
        arrays(body, left=X, y=Y)
    with pytest.raises(dlfc.Error, match="an array for each input"):
        load("xor", body)


@pytest.mark.parametrize(
    ("body", "named", "words"),
    [
        (PAIR, {"images": X, "labels": Y}, "(?s)no array for `x`.*it has `images` and `labels`"),
        (PAIR, {"x": X, "y": Y[:4]}, "`x` has 5 and `y` has 4"),
        (PAIR, {"x": X[:0], "y": Y[:0]}, "no samples"),
        (PAIR, {"x": np.where(X == 7, np.nan, X)}, "NaN or infinite, first .* index 3"),
        (PAIR, {"x": X, "y": Y * np.inf}, "`y` in a.npz holds values that are NaN or infinite"),
        (PAIR, {"x": X, "y": Y.astype(object)}, "never unpickles"),
        (PAIR, {"x": X, "y": ["a", "", "a", "b", "b"]}, "empty at index 1"),
        (PAIR, {"x_train": X, "y_train": Y, "x_test": X}, "no array for `y` to go with `x_test`"),
        (PAIR, {"x_train": X, "x_test": X[:, :1]}, "the test split of a.npz has rows of 1 value"),
        (PAIR, {"x_train": X, "y_train": Y, "x_test": X, "y_test": X}, "test targets are 5×2"),
        (
            PAIR,
            {"x_train": X, "y_train": [*"aabba"], "x_test": X, "y_test": [*"aabbc"]},
            "lack: `c`",
        ),
        (PAIR, {"x": X[0]}, "rows of 1 value"),
        (COLOUR, {"x": np.zeros((5, 6, 4, 3))}, r"(?s)6×4×3.*3×4×6.*input image\(6, 4, rgb\)"),
        (COLOUR, {"x": PIXELS.reshape(5, -1)}, "cannot say how it orders the channels"),
    ],
)
def test_arrays_that_cannot_be_used(body, named, words):
    with pytest.raises(dlfc.Error, match=words):
        arrays(body, **named)


def test_an_array_that_claims_a_petabyte():
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": (10**15, 2)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(dlfc.Error, match="its header claims 1000000000000000×2"):
        load("a.npz", PAIR)


def greys(split):
    return split.arrays()["input"].reshape(len(split), -1)[:, 0].tolist()


def test_a_folder_of_classes():
    folder("train/1.PNG", "bus/1.png", "bus/more/2.bmp", "bus/.3.png", ".git/4.png", "logo.png")
    Path("f/bus/Thumbs.db").touch()
    Path("f/empty").mkdir()
    data, notes = load("f", GREY)
    images, targets = everything(data)
    assert ([image[0][0][0] for image in images], targets) == ([2, 3, 1], [0, 0, 1])
    assert data.classes == ("bus", "train")
    assert all(word in " ".join(notes) for word in ("Thumbs.db", "`empty`", "1 image outside"))


@pytest.mark.parametrize("name", ["test", "val", "valid", "Validation"])
def test_a_test_folder(name):
    data, _ = load(folder("train/a/1.png", "train/b/1.png", f"{name}/b/1.png"), GREY)
    assert (greys(data.test), data.test.targets.tolist(), data.held_out) == ([3], [1], False)


def test_which_folder_is_the_test_split():
    data, notes = load(folder("train/a/1.png", "val/a/1.png", "test/1.png"), GREY)
    assert (greys(data.test), "cannot be the test split" in " ".join(notes)) == ([2], True)
    data, notes = load(folder("train/a/1.png", "val/a/1.png", "test/a/1.png", "test/a/2.png"), GREY)
    assert (greys(data.test), "f: did not use `val`" in notes) == ([3, 4], True)


def test_images_without_classes_and_as_flat_rows():
    data, _ = load(folder("1.png", "2.png"), "input vector(24)")
    assert (everything(data), data.classes) == (([[1] * 24, [2] * 24], None), None)


@pytest.mark.parametrize(
    ("names", "body", "words"),
    [
        (["train/a/1.png", "val/b/1.png"], GREY, "training samples lack: `b`"),
        (["1.png", "2.png", "thumbs/1.png"], GREY, "2 images outside any class's folder"),
        (["a/1.png", "b/1.png"], PAIR, r"input image\(4, 6, gray\)"),
        ([".1.png"], GREY, "holds no images"),
    ],
)
def test_folders_that_cannot_be_used(names, body, words):
    with pytest.raises(dlfc.Error, match=words):
        load(folder(*names), body)


@pytest.mark.parametrize("threaded_from", [0, 10**9])
def test_photos_are_fitted_as_for_running_with_one_note(threaded_from, monkeypatch):
    monkeypatch.setattr(photos, "THREADED_FILE_BYTES", threaded_from)
    Path("f").mkdir()
    for number in range(20):
        Image.fromarray(PIXELS[number % 5].T).resize((30 + number, 17)).save(f"f/{number}.jpg")
    data, notes = load("f", COLOUR)
    (batch,) = network(COLOUR).compile().read("f")
    assert everything(data)[0] == batch.arrays["input"].tolist()
    assert len(notes) == 1


def test_photos_are_read_late_and_kept_only_if_they_are_few(monkeypatch):
    source = folder(*(f"{number:02}.png" for number in range(20)))
    Path("f/01.png").write_bytes(Path("f/01.png").read_bytes()[:45])
    images = load(source, GREY)[0].train.inputs["input"]
    assert images[np.array([4, 2, 4])][:, 0, 0, 0].tolist() == [5, 3, 5]
    with pytest.raises(dlfc.Error, match=r"01\.png is truncated"):
        images[np.array([0, 1])]
    Path("f/04.png").unlink()
    assert images[np.array([4])].max() == 5
    monkeypatch.setattr(photos, "CACHE_BYTES", 100)
    with pytest.raises(dlfc.Error, match=r"cannot read .*04\.png"):
        images[np.array([4])]
