"""Derain inside an OpenCV loop: `python opencv_loop.py rainy.mp4 clean.avi`.

For a webcam, pass its number to `cv2.VideoCapture` instead.
"""

import sys

import cv2

import derain

camera = cv2.VideoCapture(sys.argv[1])
size = tuple(
    int(camera.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
)
writer = cv2.VideoWriter(
    sys.argv[2], cv2.VideoWriter.fourcc(*"MJPG"), camera.get(cv2.CAP_PROP_FPS), size
)


def show(frames):
    for rgb in frames:
        writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))


with derain.load().session() as session:
    while (bgr := camera.read()[1]) is not None:
        show(session.push(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)))
    show(session.flush())
writer.release()
