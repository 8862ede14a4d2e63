"""PSNR and SSIM on 8-bit pictures, in the conventions of MATLAB and of S2VD's tables."""

import cv2
import numpy as np

MAX_PSNR = 100.0  # for equal pictures, whose own is infinite
_TO_LUMA = np.array([[65.481 / 255, 128.553 / 255, 24.966 / 255, 16]], np.float32)
_TO_CHROMA = np.array([[-37.797, -74.203, 112], [112, -93.786, -18.214]], np.float32) / 255
_WINDOW = cv2.getGaussianKernel(11, 1.5, cv2.CV_32F)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_BAND = 96  # rows at a time, so that the work stays in the processor's cache


def luma(rgb: np.ndarray) -> np.ndarray:
    """BT.601 studio range, rounded to 8 bits."""
    return cv2.convertScaleAbs(exact_luma(rgb))


def exact_luma(rgb: np.ndarray) -> np.ndarray:
    return cv2.transform(rgb.astype(np.float32), _TO_LUMA)


def chroma_error(picture: np.ndarray, truth: np.ndarray) -> float:
    """The mean squared error of BT.601's Cb and Cr."""
    error = cv2.transform(cv2.subtract(picture, truth, dtype=cv2.CV_32F), _TO_CHROMA)
    return cv2.norm(error, cv2.NORM_L2SQR) / error.size


def psnr(picture: np.ndarray, truth: np.ndarray) -> float:
    return min(cv2.PSNR(picture, truth), MAX_PSNR)


def ssim(picture: np.ndarray, truth: np.ndarray) -> float:
    """Wang et al. (2004), over all channels and wherever the 11x11 window fits."""
    tops = range(0, len(picture) - 10, _BAND)
    total = sum(_ssim_sum(picture[i : i + _BAND + 10], truth[i : i + _BAND + 10]) for i in tops)
    return total / picture[10:, 10:].size


def _ssim_sum(first: np.ndarray, second: np.ndarray) -> float:
    """From sums and differences, which need four blurs, and keep float32 exact enough."""

    def moments(plane: np.ndarray, centre: int) -> tuple[np.ndarray, np.ndarray]:
        mean, power = (cv2.sepFilter2D(p, -1, _WINDOW, _WINDOW) for p in (plane, plane * plane))
        return np.square(mean + centre), power - mean * mean

    light, spread = moments(cv2.addWeighted(first, 1, second, 1, -255, dtype=cv2.CV_32F), 255)
    shift, noise = moments(cv2.subtract(first, second, dtype=cv2.CV_32F), 0)
    light += 2 * _C1
    spread += 2 * _C2
    score = (light - shift) * (spread - noise) / ((light + shift) * (spread + noise))
    return sum(cv2.sumElems(score[5:-5, 5:-5]))
