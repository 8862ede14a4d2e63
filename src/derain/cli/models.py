"""`derain models`."""

import json
import tomllib

from derain.cli.common import Json


def models(as_json: Json = False) -> None:
    """List the bundled models with their size, cost and scores.

    \b
    derain models --json
    """
    from derain.weights.file import BUNDLED, Weights

    facts = {
        name: {
            "parameters": sum(tensor.size for tensor in Weights.load(name).tensors.values()),
            "bytes": path.stat().st_size,
            **tomllib.loads(path.with_suffix(".toml").read_text("utf-8")),
            "card": str(path.with_suffix(".md")),
        }
        for name, path in BUNDLED.items()
    }
    if as_json:
        print(json.dumps(facts))
        return
    for name, rows in facts.items():
        print(name, *(f"  {key.replace('_', ' '):34}{v}" for key, v in rows.items()), sep="\n")
