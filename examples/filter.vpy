# vspipe -c y4m -a frames=FOLDER filter.vpy clean.y4m
# It reads pictures with OpenCV so as to need no plugin. Any source filter does as well.
from pathlib import Path

import cv2
import numpy as np
import vapoursynth as vs

from derain.vapoursynth import derain

paths = sorted(Path(frames).iterdir())
height, width = cv2.imread(paths[0]).shape[:2]


def read(n, f):
    frame = f.copy()
    for i, plane in enumerate(cv2.split(cv2.imread(paths[n], cv2.IMREAD_COLOR_RGB))):
        np.asarray(frame[i])[...] = plane
    return frame


clip = vs.core.std.BlankClip(width=width, height=height, format=vs.RGB24, length=len(paths))
clip = clip.std.ModifyFrame(clip, read).resize.Bicubic(format=vs.YUV420P10, matrix_s="709")
derain(clip, model="fast").set_output()
