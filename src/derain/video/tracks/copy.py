"""Copy a track's packets as they are."""

from collections.abc import Iterator

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.stream import Stream

from derain.options import Notes, Span
from derain.video.tracks.convert import SoundConverter, configure, named_layout
from derain.video.typed import codec_of, sample_format, stream_of


class Copier:
    """The output's header describes the sound once. Sound that stops matching it, as when a
    broadcast goes from stereo to 5.1 or a camera comes back with other settings, is converted."""

    def __init__(
        self,
        source: Stream,
        sample: av.Packet | None,
        output: OutputContainer,
        global_header: bool,
        notes: Notes,
    ) -> None:
        self.stream = output.add_stream_from_template(source, opaque=True)
        self._notes, self._form, self._global_header = notes, _form(source), global_header
        self._adts: bytes | None = None
        self._unwrapper: BitStreamFilterContext | None = None
        self._converter: SoundConverter | None = None
        if isinstance(sound := self.stream.codec_context, av.AudioCodecContext):
            sound.layout = named_layout(sound)
            if sound.name == "aac" and not sound.extradata:  # each packet has an ADTS header
                self._adts = None if sample is None else _aac_config(sample)
                sound.extradata = self._adts or self._encoder(sound).extradata
                if global_header:
                    self._unwrapper = BitStreamFilterContext("aac_adtstoasc", source)
        elif source.name == "dvdsub":
            _state_canvas(codec_of(self.stream), source)

    def convert(self, packet: av.Packet) -> Iterator[av.Packet]:
        sound = self.stream.codec_context
        if isinstance(sound, av.AudioCodecContext) and not self._matches(packet):
            self._notes.add("the sound changes its format midway; that part was converted")
            self._converter = self._converter or SoundConverter(self._encoder(sound), Span(), False)
            yield from self._converter.convert(packet)
            return
        yield from self.finish()
        base = packet.time_base
        for bare in self._unwrapper.filter(packet) if self._unwrapper else [packet]:
            bare.time_base = base
            yield bare

    def finish(self) -> Iterator[av.Packet]:
        converter, self._converter = self._converter, None
        yield from converter.finish() if converter else ()

    def _matches(self, packet: av.Packet) -> bool:
        if self._unwrapper and (config := _aac_config(packet)):
            self._adts = self._adts or config
            return config == self._adts
        return _form(stream_of(packet)) == self._form

    def _encoder(self, sound: av.AudioCodecContext) -> av.AudioCodecContext:
        name = {"opus": "libopus"}.get(sound.codec.canonical_name, sound.codec.canonical_name)
        encoder = av.CodecContext.create(name, "w")
        assert isinstance(encoder, av.AudioCodecContext)
        encoder.format = (encoder.codec.audio_formats or [sample_format(sound)])[0]
        configure(encoder, sound, sound.sample_rate)
        encoder.open()
        return encoder


def clone(packet: av.Packet) -> av.Packet:
    """Muxing changes a packet, and a packet may go to several outputs."""
    twin = av.Packet(packet.size)
    twin.update(bytes(packet))
    twin.stream, twin.time_base = packet.stream, packet.time_base
    twin.pts, twin.dts, twin.duration = packet.pts, packet.dts, packet.duration or 0
    twin.is_keyframe = packet.is_keyframe
    for data in packet.iter_sidedata():
        twin.set_sidedata(data)
    return twin


def _state_canvas(subtitles: av.CodecContext, source: Stream) -> None:
    """DVD subtitles that state no size are drawn on the picture's. MP4 would say 720x480."""
    header, picture = subtitles.extradata or b"", source.container.streams.video[0].codec_context
    if b"size:" not in header:
        subtitles.extradata = b"size: %dx%d\n" % (picture.width, picture.height) + header
        subtitles.open()  # this reads the size from there


def _form(stream: Stream) -> tuple[object, ...]:
    if not isinstance(sound := stream.codec_context, av.AudioCodecContext):
        return ()
    return sound.name, sound.sample_rate, sound.channels, sound.extradata


def _aac_config(packet: av.Packet) -> bytes | None:
    """The AudioSpecificConfig that says what a packet's ADTS header says, if that is all of it."""
    header = int.from_bytes(bytes(packet)[:4])
    profile, rate, channels = header >> 14 & 3, header >> 10 & 15, header >> 6 & 7
    if header >> 20 != 0xFFF or not channels:
        return None
    return ((profile + 1) << 11 | rate << 7 | channels << 3).to_bytes(2)
