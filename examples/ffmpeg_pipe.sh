#!/usr/bin/env bash
# Derain between two ffmpeg commands, which scale and encode: ffmpeg_pipe.sh rainy.mp4 clean.mp4
# The pipe carries the picture alone, so the second command takes the sound from the input.
set -euo pipefail
ffmpeg -v error -nostdin -i "$1" -vf scale=-2:240 -f yuv4mpegpipe - |
    derain run - -o - |
    ffmpeg -v error -i - -i "$1" -map 0:v -map '1:a?' -c:a copy "$2"
