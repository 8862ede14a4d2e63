"""Feed a detector derained frames: `python detector.py rainy.mp4`.

This one finds motion, of which rain is the usual false cause. Put your own in its place.
"""

import sys

import cv2

import derain


def frames():
    video = cv2.VideoCapture(sys.argv[1])
    while (bgr := video.read()[1]) is not None:
        yield cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def count_moving_things(clip):
    background, count = cv2.createBackgroundSubtractorMOG2(detectShadows=False), 0
    for frame in clip:
        areas = cv2.connectedComponentsWithStats(background.apply(frame))[2][1:, cv2.CC_STAT_AREA]
        count += int((areas >= 20).sum())
    return count


print("rainy", count_moving_things(frames()))
print("derained", count_moving_things(derain.load().stream(frames())))
