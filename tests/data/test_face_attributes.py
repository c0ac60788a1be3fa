import pytest

from gluonface import InputError
from gluonface.data.face_attributes import read_face_attributes

CSV_TEXT = ",file,age group,skin,face\n0,images/a.jpg,Young Adult,VI,11\n1,images/b.jpg,Young Adult,,0\n"
EXPECTED = [
    ("images/a.jpg", 11, {"age_group": "Young Adult", "skin": "VI"}),
    ("images/b.jpg", 0, {"age_group": "Young Adult"}),
]
EQUIVALENT_TEXTS = {
    "plain": CSV_TEXT,
    "bom": "\ufeff" + CSV_TEXT,
    "crlf": CSV_TEXT.replace("\n", "\r\n"),
    "cr": CSV_TEXT.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CSV_TEXT.replace(",", ";"),
    "tabs": CSV_TEXT.replace(",", "\t"),
    "padding": CSV_TEXT.replace(",", " , "),
    "quotes": CSV_TEXT.replace("Young Adult", ' "Young Adult"'),
    "header case": CSV_TEXT.replace("file", "File").replace("face", "FACE"),
    "value case": CSV_TEXT.replace("Young Adult,,", "young adult,,"),
    "blank rows": CSV_TEXT.replace("\n", "\n\n,,,,\n"),
    "title row": "Validation faces, version 2\n" + CSV_TEXT,
    "trailing delimiters": CSV_TEXT.replace("\n", ",,\n"),
    "float index": CSV_TEXT.replace(",11", ",11.0"),
}


@pytest.mark.parametrize("variant", EQUIVALENT_TEXTS)
def test_equivalent_files_give_the_same_rows(tmp_path, variant):
    (tmp_path / "faces.csv").write_bytes(EQUIVALENT_TEXTS[variant].encode())
    assert [face[1:] for face in read_face_attributes(tmp_path / "faces.csv")] == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header row"),
        (b"image,face,skin\na,0,I", "no header row .* starts with 'image,face,skin'"),
        (b"file,face,skin\n", "no attribute values"),
        (b"file,face\na,0", "no attribute values"),
        (b"file,face,skin,Skin\na,0,I,I", "line 1: .* more than one column 'skin'"),
        (b"file,face,skin\n\na,-1,I", "line 3: face='-1'"),
        (b"file,face,skin\na,1.5,I", "line 2: face='1.5'"),
        (b"file,skin,face\na,I", "line 2: face=''"),
        (b"file,face,skin\na,0,I,II", "line 2: 4 cells for 3 columns"),
        (b'file,face,skin\na,0,"I\nb,0,II\n', "line 3: .*quote"),
        ("file,face,skin\na,0,I".encode("utf-16"), "not UTF-8"),
    ],
)
def test_error_names_the_cause(tmp_path, content, message):
    (tmp_path / "faces.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_face_attributes(tmp_path / "faces.csv")
