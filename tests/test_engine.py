"""Delay, masks, shared workers and forks."""

import gc
import multiprocessing
import threading

import numpy as np
import pytest

import derain
from clips import psnr
from derain.runtime import cpu
from derain.threads import CORES, WORKERS
from platforms import needs_posix


@pytest.mark.parametrize("name", ["fast", "best"])
@pytest.mark.parametrize("lookahead", [0, 1, 2])
def test_a_push_waits_for_exactly_its_lookahead(name, lookahead, rainy, clean):
    session = derain.load(name, "cpu").session(lookahead=lookahead)
    frozen = [*rainy, *[rainy[-1]] * 9]
    ready = [session.push(frame) for frame in frozen]
    assert session.latency == lookahead == len(session.flush())
    assert list(map(len, ready)) == [0] * lookahead + [1] * (len(frozen) - lookahead)
    result = [frame for frames in ready for frame in frames][2:8]
    assert psnr(result, clean[2:]) > psnr(rainy[2:], clean[2:]) + 5


def test_no_push_holds_back_more_than_the_stated_latency(model, rainy):
    session, held = model.session(), 0
    for frame in [*rainy, *[rainy[0]] * 40]:
        held += 1 - len(session.push(frame))
        assert held <= session.latency


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, bool])
def test_a_mask_keeps_its_black_parts_exactly(model, rainy, dtype):
    mask = np.zeros(rainy.shape[1:3], dtype)
    mask[:, 64:] = 255 if dtype == np.uint8 else 1
    whole, masked = (np.stack(list(model.stream(rainy, mask=m))) for m in (None, mask))
    assert np.array_equal(masked[:, :, :64], rainy[:, :, :64])
    assert np.array_equal(masked[:, :, 64:], whole[:, :, 64:])
    with pytest.raises(derain.DerainError, match="the mask is 128x10, but the frame is 128x96"):
        model.session().push(rainy[0], mask[:10])


def test_sizes_in_turn_are_compiled_only_once(monkeypatch, rainy):
    compiled, compile = [], cpu._Stage._compile
    monkeypatch.setattr(cpu._Stage, "_compile", lambda *a: compiled.append(a) or compile(*a))
    model = derain.load("fast", "cpu")
    sessions = {width: model.session(lookahead=0, when="always") for width in (64, 80, 96, 112)}
    for frame in rainy:
        for width, session in sessions.items():
            session.push(frame[:, :width])
    assert len(compiled) == len(set(compiled)) >= len(sessions)


def test_streams_share_workers_and_dropped_ones_leave_none(rainy):
    before, model = set(threading.enumerate()), derain.load("fast", "cpu")
    sessions = [model.session() for _ in range(5)]
    for frame in rainy:
        [session.push(frame) for session in sessions]
    workers = set(threading.enumerate()) - before
    assert 0 < len(workers) <= WORKERS
    del sessions
    gc.collect()
    for worker in workers:
        worker.join(30)
    assert not any(worker.is_alive() for worker in workers)


def test_no_frame_spills_into_the_next_shot_after_an_error(model, rainy):
    session = model.session()
    session.push(255 - rainy[0])
    with pytest.raises(derain.DerainError):
        session.push(np.zeros(3))
    result = [clean for frame in rainy for clean in session.push(frame)] + session.flush()
    assert np.array_equal(result, list(model.stream(rainy)))


def test_a_stream_stops_when_asked(model, rainy):
    stop = threading.Event()
    for count, _ in enumerate(model.stream((rainy[i % 8] for i in range(10**9)), stop=stop)):
        if count == 3:
            stop.set()
    assert count < 4 + model.session().latency + 1


@needs_posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_derains_or_is_told_why_not(model, rainy):
    expected, session = list(model.stream(rainy)), model.session(lookahead=0)
    [session.push(frame) for frame in rainy]

    def child():
        with pytest.raises(derain.DerainError, match="before a fork"):
            session.push(rainy[0])
        if CORES == WORKERS:
            assert np.array_equal(list(model.stream(rainy)), expected)
        else:
            with pytest.raises(derain.DerainError, match="spawn"):
                list(model.stream(rainy))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda clip: clip.astype(np.float32), "divide it by 255"),
        (lambda clip: (clip // 100).astype(float), "divide it by 255"),
        (lambda clip: clip / 127.5 - 1, "normalisation"),
        (lambda clip: clip[0], "single frame"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(model, rainy, misuse, message):
    with pytest.raises(derain.DerainError, match=message):
        list(model.stream(misuse(rainy)))


def test_highlights_above_white_are_taken(model, rainy):
    bright = (rainy / 255).astype(np.float32)
    bright[:, :4, :4] = 30
    assert np.stack(list(model.stream(bright)))[:, :4, :4].min() > 29
