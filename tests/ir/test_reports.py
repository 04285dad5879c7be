import numpy as np
import pytest

from ndrange.ir import Location
from ndrange.ir.reports import fault_error, format_print


def printed(style, format, *values):
    scalars = [np.int32(value) if type(value) is int else np.array(value)[()] for value in values]
    words = [int.from_bytes(scalar.tobytes(), "little") for scalar in scalars]
    return format_print(style, format, [scalar.dtype.str[1:] for scalar in scalars], words)


def test_an_index_fault_says_everything(tmp_path):
    path = tmp_path / "k.py"
    path.write_text("def k(x):\n    x[1, j] = 0\n")
    error = fault_error("index", "", Location(str(path), 2, 5, 12), (7,), [1, -1, 2, 3])
    assert str(error) == (
        f"{path}:2:5: error: index out of range\n"
        "    x[1, j] = 0\n"
        "    ^^^^^^^\n"
        "in work-item (7,): index (1, -1) is out of range for shape (2, 3) on axis 1"
    )
    assert (error.file, error.line, error.work_item, error.index, error.shape) == (str(path), 2, (7,), (1, -1), (2, 3))


def test_a_fault_needs_no_location():
    error = fault_error("division", "", None, (1, 2), [])
    assert (str(error), error.index) == ("error: integer division by zero\nin work-item (1, 2)", None)


def test_python_style_shows_values_as_print_does():
    values = np.float32(0.1), np.int8(-3), np.uint64(2**64 - 1), True, 0.25, 255
    assert printed("python", "{} {} {} {} {:.1e} {{{:#x}}}\n", *values) == f"0.1 -3 {2**64 - 1} True 2.5e-01 {{0xff}}\n"


@pytest.mark.parametrize(
    ("format", "values", "expected"),
    [
        ("%d|%5d|%-5d|%05d|%+d|% d", [-1, 42, 42, -42, 0, 7], "-1|   42|42   |-0042|+0| 7"),
        ("%.3d|%06.3d|%.0d|%.d", [5, -5, 0, 1], "005|  -005||1"),
        ("%u %hhd %hu", [-1, 200, -1], "4294967295 -56 65535"),
        ("%lx %llu", [np.int64(-1), np.uint64(2**40)], "ffffffffffffffff 1099511627776"),
        ("%#x %#X %#o %#x %#.0o %#06x", [255, 255, 8, 0, 0, 10], "0xff 0XFF 010 0 0 0x000a"),
        ("%*d|%*d|%.*f|%.*f", [3, 1, -3, 1, 1, 0.25, -1, 0.5], "  1|1  |0.2|0.500000"),
        ("%f %e %g %G %#g %#.0f", [1.5, 1234.5, 1e-5, 1e20, 2.0, 3.0], "1.500000 1.234500e+03 1e-05 1E+20 2.00000 3."),
        ("%05f|%+F|%08.2f|%g", [np.inf, np.nan, -1.5, -0.0], "  inf|+NAN|-0001.50|-0"),
        ("%a %A %a %a", [1.5, -255.0, 0.0, 5e-324], "0x1.8p+0 -0X1.FEP+7 0x0p+0 0x0.0000000000001p-1022"),
        ("%.0a %.2a %#a %09a", [1.5, 0.1, 1.0, 1.0], "0x2p+0 0x1.9ap-4 0x1.p+0 0x0001p+0"),
        ("%c%3c %p %p %s 1%%", [65, 66, np.uint64(4096), np.uint64(0), np.uint64(0)], "A  B 0x1000 (nil) (null) 1%"),
        ("%4.1v2hlf %#v2hhx", [np.float32(1), np.float32(2), np.uint8(250), np.int8(-1)], " 1.0, 2.0 0xfa,0xff"),
        ("%y %d %d %", [1], "%y 1 %d %"),
    ],
)  # fmt: skip
def test_c_style(format, values, expected):
    assert printed("c", format, *values) == expected
