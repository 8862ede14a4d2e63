"""Small data sets on disk, for the tests of scoring."""

from clips import write_frames


def save(folder, clip, pattern="{}.png", first=1):
    folder.parent.mkdir(parents=True, exist_ok=True)
    return write_frames(folder, clip, [pattern.format(first + i) for i in range(len(clip))])


def paired_set(root, clips):
    """`clips` holds a rainy and a clean clip for each name."""
    for name, (rainy, clean) in clips.items():
        save(root / "rainy" / name, rainy)
        save(root / "clean" / name, clean)
    return root
