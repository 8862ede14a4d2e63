"""`derain synth`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain.cli.common import Quiet
from derain.errors import needs_extra


def synth(
    clean: Annotated[
        list[Path], Argument(help="Rain-free videos, folders of frames, or photographs.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The data set's folder.")],
    preset: Annotated[
        str, Option(help="varied, faint, bold, additive, sharp, narrow or lara.")
    ] = "varied",
    train: Annotated[int | None, Option(min=0, help="Training clips.")] = None,
    test: Annotated[int | None, Option(min=0, help="Test clips, from other scenes.")] = None,
    frames: Annotated[int, Option(min=1, help="Frames of each clip, at most.")] = 9,
    size: Annotated[int, Option(min=16, help="Pixels on the short side, at most.")] = 480,
    seed: Annotated[int, Option(help="Decides the splits and the rain.")] = 0,
    streaks: Annotated[Path | None, Option(help="Streak textures to draw drops with.")] = None,
    real: Annotated[
        Path | None, Option(help="Real rainy footage, for an unlabelled split.")
    ] = None,
    compare: Annotated[
        list[Path] | None, Option(help="Plot the streaks beside this data set's. Repeatable.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Make a paired data set of synthetic rain. The same command resumes a run.

    \b
    derain synth footage -o rain
    derain synth REDS DAVIS vimeo_septuplet -o lara --preset lara --real storms --compare NTURain
    """
    with needs_extra("train"):
        from derain.data.manifest import SHEET, TSNE
        from derain.progress import show_progress
        from derain.synth.figures import check_comparable, draw_sheet, draw_tsne
        from derain.synth.plan import Settings
        from derain.synth.write import synthesise

    settings = Settings(preset, seed, frames, size, train, test)
    if compare:
        check_comparable(compare)
    with show_progress("rendering", quiet) as bar:
        made = synthesise(clean, output, settings, real, streaks, bar.counter("clips"))
    draw_sheet([output, *(compare or ())], output / SHEET)
    if compare:
        draw_tsne([output, *compare], output / TSNE)
    counts = Counter(entry.split for entry in made.clips)
    print(f"{output}:", ", ".join(f"{count} {split}" for split, count in counts.items()), "clips")
