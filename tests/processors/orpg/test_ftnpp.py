"""The preprocessor, judged by what gfortran makes of its output."""

import subprocess

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowlang_processors.orpg.fortran.command import command
from support.command import flow, need_program


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def convert(folder, source, *options, **includes):
    (folder / "main.ftn").write_bytes(source if isinstance(source, bytes) else source.encode())
    for name, text in includes.items():
        (folder / f"{name}.inc").write_text(text)
    return CliRunner().invoke(command, ["main.ftn", *options], catch_exceptions=False)


def compiled():
    arguments = [need_program("gfortran", "apt install gfortran"), "-std=legacy", "main.f", "-o", "main"]
    return subprocess.run(arguments, capture_output=True, text=True)


def printed(folder, source, *options, **includes):
    result = convert(folder, source, *options, **includes)
    assert result.exit_code == 0, result.output
    assert max(map(len, (folder / "main.f").read_bytes().splitlines())) <= 72
    assert (done := compiled()).returncode == 0, done.stderr
    return subprocess.check_output([folder / "main"]).decode("latin-1")


def test_includes_nest_and_are_taken_once_in_each_routine(folder):
    source = """\
      PROGRAM P
      IMPLICIT NONE
$include OUTER.INC/G,**TWO (NLIST)
$INCLUDE **ONE\t;again
$INCLUDE WHOLE.INC
$INCLUDE WHOLE.INC/G (NLIST)
$INLINE S,S.FTN
$TCOM/SHARED/
$INSKIP
      CALL S
      PRINT *, ONE, TWO, THREE, FOUR
      END
$EJECT
      SUBROUTINE S
$INCLUDE OUTER.INC,**ONE
      PRINT *, ONE
      END
"""
    outer = """\
/* not code
**ONE_MORE
      NOT FORTRAN
/*
**ONE
      IMPLICIT NONE
      INTEGER ONE
      PARAMETER (ONE = 1)
/* */
**TWO
$INCLUDE **ONE
$INCLUDE INNER.INC,**THREE
      INTEGER TWO
      PARAMETER (TWO = ONE + 1)
/*
"""
    inner = "**THREE\n$INCLUDE OUTER.INC,**TWO\n      INTEGER THREE\n      PARAMETER (THREE = 3)\n/*\n"
    whole = "**ANY\n      INTEGER FOUR\n      PARAMETER (FOUR = 4)\n/*\n"
    assert printed(folder, source, outer=outer, inner=inner, whole=whole).split() == ["1", "1", "2", "3", "4"]


@pytest.mark.parametrize("includes", [("K.INC,**A", "K.INC"), ("K.INC", "K.INC,**A")])
def test_a_section_is_not_taken_again_with_its_whole_file(folder, includes):
    source = "".join(f"$INCLUDE {each}\n" for each in includes) + "      PRINT *, K, L\n      END\n"
    sections = "**A\n      PARAMETER (K = 1)\n/*\n**B\n$INCLUDE K.INC,**A\n      PARAMETER (L = K + 1)\n/*\n"
    assert printed(folder, source, k=sections).split() == ["1", "2"]


def test_hexadecimal_constants(folder):
    source = """\
      PROGRAM P
      INTEGER A(6), ZA, Z1, ZED, B /ZFFFFFFFF/, DATAX
      INTEGER*2 H, G /Z8000/
      PARAMETER (ZED = 77)
      COMMON /ZA/ C
      DATA A /Z00FF, Z  1E, 2*Z10,
     1  Y'80000000', ZED/, Z1 /z2/, H /Z8001/
      DATAX = 12/Z1/2
      PRINT *, A, B, G, DATAX, Y'5C' + x'1' + Z'1', IAND(H, Y'FFFF'),
     *  IOR(Y'F0', IAND(Y'3', 7)), -y'10'
      END
"""
    assert " ".join(printed(folder, source).split()) == "255 30 16 16 -2147483648 77 -1 -32768 3 94 32769 243 -16"


def test_a_constant_may_fill_a_halfword(folder):
    source = "      INTEGER*2 H(2), FLAG\n      PARAMETER (N = Y'8000', FLAG = X'8000')\n"
    source += "      IF (N .GT. 0) H(MIN(1,2)) = Y'FFFF'\n      PRINT *, N, FLAG, H(1)\n      END\n"
    assert printed(folder, source).split() == ["32768", "-32768", "-1"]


def test_string_constants_are_left_alone(folder):
    source = """\
      CHARACTER*12 T
      DATA T /'/Z12/,Z1,'/ ; it's a comment
      WRITE (*,'(A)') T, 'A;B!', "Y'5C'", 'IT''S; Y''5C'' OLD__NAME' ! don't
      WRITE (*,10)
   10 FORMAT (5HA;'B;,1X'AB')
      WRITE (*,'(A)') 'ONE;
C     a comment between
     $TWO;' ; the first line is padded to column 72
      END
"""
    lines = ["/Z12/,Z1,   ", "A;B!", "Y'5C'", "IT'S; Y'5C' OLD__NAME", "A;'B; AB", f"ONE;{' ' * 45}TWO;"]
    assert printed(folder, source, "-l", "-r", "TWO=X", "-r", "Y=Q").splitlines() == lines
    assert "C it's a comment" in (folder / "main.f").read_text().splitlines()


@pytest.mark.parametrize(("options", "expected"), [((), ["1", "3"]), (("-t",), ["7", "8", "9", "1", "2", "3"])])
def test_debugging_lines_and_their_continuations(folder, options, expected):
    source = "X     PRINT *, 7,\n     1  8,\nx    2  9\n      PRINT *, 1,\nX    1  2,\n     2  3\n      END\n"
    assert printed(folder, source, *options).split() == expected


@pytest.mark.parametrize(("options", "expected"), [((), "1110"), (("-DNEW",), "111"), (("-D", "NEW"), "111")])
def test_changes_and_conditions(folder, options, expected):
    source = """\
C$INSERT$INCLUDE N.INC
C$INSERT\tN = N + 10
C$DELETE
$INCLUDE GONE.INC
C$ENDDELETE
#IFDEF NEW
C$INSERT N = N + 1
#ELSE
      N = N + 1000
#ENDIF
      PRINT *, N
      END
"""
    assert printed(folder, source, *options, n="      N = 100\n").split() == [expected]


def test_block_data_joins_the_routine_that_includes_it_and_stays_when_it_stands_alone(folder):
    source = """\
      PROGRAM P
      IMPLICIT NONE
$INCLUDE B.INC,**COM
$INCLUDE B.INC,**INIT
$INCLUDE **COM
      INTEGER M
      COMMON /D/ M
      PRINT *, N, M
      END
      BLOCK DATA ALONE
      COMMON /D/ M
      DATA M /6/
      END
"""
    block = "**COM\n      INTEGER N\n      COMMON /C/ N\n/*\n**INIT\n      BLOCK DATA\n      IMPLICIT NONE\n"
    assert printed(folder, source, b=f"{block}$INCLUDE **COM\n      DATA N /5/\n      END\n/*\n").split() == ["5", "6"]


def test_names_are_replaced_and_cut(folder):
    source = "      INT2X = INT2(7.5E0) + int2(1)\n      CALL A1__ONE(INT2X)\n      END\n"
    source += "      SUBROUTINE A1__OTHER(N)\n      PRINT *, N\n      END\n"
    assert printed(folder, source, "-l", "-r", "INT2=NINT").split() == ["9"]


def test_files_as_they_are_really_saved(folder):
    source = b"\xef\xbb\xbf\tprogram p\r\n\t;** \xb0C\r\n\x0c\r\n10\tprint '(A)',\r\n\t1 '\xb0C';\r\n\tend\r\n\x1a"
    assert printed(folder, source) == "\xb0C\n"


@settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.integers(0, 80), st.text("aY' ;/Z1,!\"", min_size=1, max_size=200)), min_size=20, max_size=20)
)
def test_long_lines_are_split_without_changing_their_strings(folder, cases):
    texts = [text * (1 + indent % 7) for indent, text in cases]
    quoted = [text.replace("'", "''") for text in texts]
    lines = [
        f"      {' ' * indent}PRINT '(A,I2)', '{text}', Y'1F'" for (indent, _), text in zip(cases, quoted, strict=True)
    ]
    assert printed(folder, "\n".join([*lines, "      END"])).splitlines() == [f"{text}31" for text in texts]


def test_the_compiler_cites_the_original_lines(folder):
    long = " + ".join(["Y'1'"] * 30)
    source = "      PROGRAM P\n$INCLUDE BAD.INC,**S\nC$DELETE\nC$ENDDELETE\n"
    source += f"      N = {long} ; note\n      N = (1\n      END\n"
    convert(folder, source, bad="C\n**S\n      INTEGER N\n      INTEGER 5X\n/*\n")
    assert [line.rsplit(":", 2)[0] for line in compiled().stderr.splitlines() if line.endswith(":")] == [
        "bad.inc:4",
        "main.ftn:6",
    ]


@pytest.mark.parametrize(
    ("source", "place", "words"),
    [
        ("C\n$INCLUDE GOD.INC,**A", "main.ftn:2", "did you mean `good.inc`?"),
        ("$INCLUDE GOOD.INC,**AB", "main.ftn:1", "no section `**AB`"),
        ("$INCLUDE GOOD.INC,**OPEN", "good.inc:3", "never ends"),
        ("$INCLUDE **A", "main.ftn:1", "no file has been named"),
        ("#IFDEF A\n#IFDEF B\n#ENDIF\n#ENDIF", "main.ftn:2", "does not nest"),
        ("C\n#IFDEF A", "main.ftn:2", "end it with `#ENDIF`"),
        ("#IFDEF A\n#ELSE\n#ELSE\n#ENDIF", "main.ftn:3", "no `#IFDEF`"),
        ("C$DELETE\n      END", "main.ftn:1", "never ended"),
        ("C$ENDDELETE", "main.ftn:1", "no `C$DELETE`"),
        ("      X = 1\n      PRINT *, 'A\n      END", "main.ftn:2", "never closed"),
        ("      END\n$INCLUDE MAIN.FTN", "main.ftn:", "more than 64 deep"),
    ],
)
def test_mistakes_cite_their_line_and_write_nothing(folder, source, place, words):
    result = convert(folder, source, good="**A\n/*\n**OPEN\n      X = 1\n")
    assert result.exit_code == 1
    assert place in result.output
    assert words in result.output
    assert not (folder / "main.f").exists()


def test_the_verb_takes_folders_and_never_replaces_its_input(folder):
    for name, text in {"source/x.f": "$INCLUDE Y.INC\n      END\n", "include/y.inc": "      N = 1\n"}.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text(text)
    flow("ftnpp", "x.f", "-s", "source", "-Iinclude", cwd=folder)
    assert "      N = 1" in (folder / "x.f").read_text().splitlines()
    assert "would replace" in flow("ftnpp", "x.f", cwd=folder, code=2).log


def test_a_very_long_name_does_not_hang_the_preprocessor(folder):
    source = "      PARAMETER (A\n" + f"     +{'A' * 60}\n" * 5000 + "     +)\n      END\n"
    assert convert(folder, source).exit_code == 0
