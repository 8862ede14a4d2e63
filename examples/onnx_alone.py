"""Run an export of `fast` with OpenCV alone: `python onnx_alone.py fast.onnx in.mp4 out.png`.

It derains the video's third frame. Its plain flow follows heavy rain more than derain's own does.
"""

import sys

import cv2
import numpy as np

network, video = cv2.dnn.readNetFromONNX(sys.argv[1]), cv2.VideoCapture(sys.argv[2])
frames = [video.read()[1] for _ in range(5)]
height, width = frames[0].shape[:2]
padding = (0, -height % 16, 0, -width % 16, cv2.BORDER_REPLICATE)
greys = [cv2.copyMakeBorder(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), *padding) for frame in frames]
grid = np.float32(np.dstack(np.meshgrid(*map(range, greys[0].shape[::-1]))))
search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)


def aligned(neighbour):
    thinned = (cv2.erode(grey, np.ones((1, 5), np.uint8)) for grey in (greys[2], neighbour))
    places = grid + search.calc(*thinned, None)
    return cv2.remap(neighbour, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


network.setInput(np.float32([[greys[2], *(aligned(greys[i]) for i in (1, 3, 0, 4))]]) / 255)
rain = network.forward()[0, 0, :height, :width, None]
cv2.imwrite(sys.argv[3], np.uint8(np.rint(frames[2] - 255 * rain).clip(0, 255)))
