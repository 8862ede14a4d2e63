"""Encode a video in parts, and join them without encoding again.

Parts are NUT files, or for ProRes MOV, which give packets back unchanged. The frames' exact times
travel beside them, so that the joined video owes nothing to where the parts end.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av

from derain.errors import DerainError
from derain.options import Notes, Span
from derain.video.decoded import Decoded, as_decoded
from derain.video.plan.check import check_output
from derain.video.protocols import Undecoded
from derain.video.read.opening import NO_DECODING, open_input
from derain.video.read.reader import VideoReader
from derain.video.read.timing import seconds_of
from derain.video.stills.still import Still
from derain.video.write.containers import Format, open_output
from derain.video.write.encoder import Encoder, Encoding
from derain.video.write.muxer import EXACT_ENOUGH, Muxer, Plan, copy_variant

_INTERLEAVE = 10  # seconds by which a file's other tracks may trail its picture
_MOST_REORDERING = 16
_FINE_AVI_TICK, _LONGEST_AVI_GAP = Fraction(1, 600), 60_000  # ticks, for the latter


class Entry(NamedTuple):
    """One frame of a part."""

    time: str  # seconds, as a fraction
    duration: str
    stamp: int | None  # of its packet in the input
    is_untouched: bool
    packet: int | None  # its place among the part's packets, if it was encoded


Parts = Callable[[], Iterable[tuple[Path, list[Entry]]]]


def part_suffix(encoding: Encoding) -> str:
    holds = Format.for_path(Path("part.nut")).codecs
    return ".nut" if encoding.encoder in holds else ".mov"


def write_part(
    frames: Iterable[tuple[Still | Decoded | Undecoded, bool]],
    path: Path,
    encoding: Encoding,
    notes: Notes,
) -> list[Entry]:
    """Each frame comes with whether it was treated. If none needs encoding, no file is made."""
    entries, encoded, places = list[Entry](), list[int](), dict[int, int]()
    is_in_order = encoding.splices or av.Codec(encoding.encoder, "w").intra_only
    with ExitStack() as stack:
        encoder, is_copied = None, False

        def store(packets: list[av.Packet]) -> None:
            for packet in packets:
                number = packet.pts or 0
                packet.stream, packet.duration = stream, 1
                packet.dts = len(places) - (0 if is_in_order else _MOST_REORDERING)
                places[encoded[number]] = len(places)
                part.mux(packet)

        for given, treated in frames:
            frame = given if isinstance(given, Undecoded) else as_decoded(given)
            entries.append(
                Entry(str(frame.time), str(frame.duration), frame.stamp, not treated, None)
            )
            if isinstance(frame, Undecoded):
                continue
            is_copied = encoding.splices and _can_copy(not treated, frame.is_keyframe, is_copied)
            if not is_copied:
                if not encoder:
                    encoder, part = Encoder(encoding, notes), stack.enter_context(open_output(path))
                    stream = part.add_stream_from_template(encoder.stream, opaque=True)
                    copy_variant(encoder.stream, stream)
                encoded.append(len(entries) - 1)
                store(encoder.encode(frame))
        if encoder:
            store(encoder.flush())
    return [entry._replace(packet=places.get(i)) for i, entry in enumerate(entries)]


def _can_copy(is_untouched: bool, is_keyframe: bool, follows_a_copy: bool) -> bool:
    """Between its keyframes, FFV1 goes on from the state in which the last frame left it."""
    return is_untouched and (is_keyframe or follows_a_copy)


def join(
    parts: Parts,
    whole: Path,
    plan: Plan,
    source: VideoReader | None,
    check_stop: Callable[[], None],
) -> None:
    """The parts' frames with the other tracks of `source`, which is at its start."""
    encoder = Encoder(plan.encoding, Notes())  # it encodes nothing, but gives the header
    with open_output(whole) as output:
        muxer = Muxer(output, plan, encoder.stream, _delay(parts), _tick(parts, plan))
        originals = _originals(source, muxer, plan.timing.span)
        is_copied, reached = False, None
        for number, entry, packet in _frames(parts, muxer):
            check_stop()
            if plan.encoding.splices:
                original = next((each for each in originals if each.pts == entry.stamp), None)
                if original is None:
                    raise DerainError("changed while it was being read")
                is_copied = _can_copy(entry.is_untouched, original.is_keyframe, is_copied)
                packet = original if is_copied or packet is None else packet
            else:  # the other tracks keep pace with the picture
                while reached is None or reached < Fraction(entry.time):
                    if (original := next(originals, None)) is None:
                        break
                    reached = seconds_of(original) or reached
            assert packet is not None
            muxer.write(packet, number)
        for _ in originals:
            check_stop()
        muxer.tracks.finish()
    with whole.open("r+b") as file:
        plan.amend(file)
    check_output(whole, plan, muxer)


def _originals(source: VideoReader | None, muxer: Muxer, span: Span) -> Iterator[av.Packet]:
    """The input's picture packets. Those of its other tracks are written as they pass."""
    if not source:
        return
    if span.start is not None:
        source.seek(span.start - _INTERLEAVE)
    for packet in source.demux():
        if packet.stream is not source.stream:
            muxer.tracks.write([packet])
        elif span.end is not None and (seconds_of(packet) or 0) > span.end + _INTERLEAVE:
            return
        else:
            yield packet


def _frames(parts: Parts, muxer: Muxer) -> Iterator[tuple[int, Entry, av.Packet | None]]:
    """Each frame's number, entry and encoded packet, in the order in which they are stored."""
    count = 0
    for path, entries in parts():
        for entry in entries:
            muxer.announce(Fraction(entry.time), Fraction(entry.duration))
        numbered = list(enumerate(entries, count))
        count += len(entries)
        if all(entry.packet is not None for entry in entries):
            numbered.sort(key=lambda pair: pair[1].packet or 0)
        with closing(_packets(path)) as packets:
            for number, entry in numbered:
                yield number, entry, None if entry.packet is None else next(packets)


def _packets(path: Path) -> Generator[av.Packet]:
    options = NO_DECODING | {"format_whitelist": "nut,mov", "analyzeduration": "1"}
    with suppress(av.InvalidDataError), open_input(str(path.absolute()), options) as part:
        yield from (packet for packet in part.demux() if packet.size)
    raise DerainError(f"{path} is damaged; delete it, and it will be made again")


def _delay(parts: Parts) -> int:
    """The most places by which a frame's packet comes after its turn."""
    return max(
        (entry.packet or 0) - place for _, entries in parts() for place, entry in enumerate(entries)
    )


def _tick(parts: Parts, plan: Plan) -> Fraction | None:
    """AVI has a slot for each tick, so it gets short ticks only if its frames are uneven."""
    if plan.format.name != "avi":
        return None
    times = [Fraction(entry.time) - plan.timing.zero for _, entries in parts() for entry in entries]
    step = 1 / plan.template.rate
    is_even = all(abs(round(time / step) * step - time) <= EXACT_ENOUGH for time in times)
    gap = max((after - before for before, after in pairwise(times)), default=0)
    return None if is_even or gap / _FINE_AVI_TICK >= _LONGEST_AVI_GAP else _FINE_AVI_TICK
