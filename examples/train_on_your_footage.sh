#!/usr/bin/env bash
# Tune `fast` on your own rain-free footage, and score it on scenes that it did not see:
# train_on_your_footage.sh FOOTAGE FOLDER [MINUTES]
set -euo pipefail
derain synth "$1" -o "$2/data"
derain train "$(dirname "$0")/tune.toml" --data "$2/data" --start fast -o "$2/run" --minutes "${3:-10}"
derain eval "$2/data" --model fast
derain eval "$2/data" --model "$2/run/weights.safetensors"
