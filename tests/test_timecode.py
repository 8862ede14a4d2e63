from fractions import Fraction

import pytest

from derain import DerainError
from derain.timecode import Ruler, Timecode, format_seconds, parse_range

NTSC = Fraction(30000, 1001)


def frame_meant(ruler, time):
    """Among frames whose timestamps are rounded to milliseconds, as Matroska's are."""
    boundary = ruler.boundary(time)
    return next(n for n in range(10**5) if round(n / ruler.rate, 3) >= boundary)


@pytest.mark.parametrize(
    "time", [1.6667, 5 / 3, "1.666", "1.67", "0:01.667", "0:00:01.6667", "40f", "01:00:01:16"]
)
def test_every_spelling_lands_on_the_frame_meant(time):
    assert frame_meant(Ruler(Fraction(24), "01:00:00:00"), time) == 40


@pytest.mark.parametrize(
    ("labels", "skipped", "count", "label"),
    [
        (30, 2, 1799, "00:00:59;29"),
        (30, 2, 1800, "00:01:00;02"),
        (30, 2, 17982, "00:10:00;00"),
        (30, 2, 107892, "01:00:00;00"),
        (60, 4, 3600, "00:01:00;04"),
        (24, 0, 86400, "01:00:00:00"),
    ],
)
def test_known_timecodes(labels, skipped, count, label):
    code = Timecode(labels, skipped)
    assert (code.label(count), code.count(label)) == (label, count)


def test_drop_frame_labels_read_back():
    code = Timecode(30, 2)
    assert all(code.count(code.label(count)) == count for count in range(20_000))


def test_the_clip_decides_whether_labels_are_skipped():
    assert frame_meant(Ruler(NTSC, "00:00:59;20"), "00:01:00:02") == 10
    assert frame_meant(Ruler(NTSC, "00:00:59:20"), "00:01:00:02") == 12
    assert frame_meant(Ruler(NTSC), "00:01:00;02") == 1800
    assert Ruler(NTSC, "00:00:59;20").timecode(10 / NTSC) == "00:01:00;02"


def test_a_clip_may_run_through_midnight():
    assert frame_meant(Ruler(Fraction(25), "23:59:59:00"), "00:00:01:00") == 50


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("00:59:00;02-", "before the clip"),
        ("01:01:00;01-", "no frame is called"),
        ("01:00:00;30-", "no frame is called"),
        ("2-1", "must begin before"),
        ("1-soon", "not a time"),
        ((-1, 2), "0 seconds or more"),
        ("5", "not a range"),
        ("-", "not a range"),
    ],
)
def test_impossible_ranges_are_refused(given, complaint):
    with pytest.raises(DerainError, match=complaint):
        Ruler(NTSC, "01:00:00;00").boundaries(given)


def test_a_range_may_be_open_and_printed_times_read_back():
    assert parse_range("1:30-") == ("1:30", None)
    assert Ruler(NTSC).seconds(format_seconds(3659.9996)) == 3660
