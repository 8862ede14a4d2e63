"""Keep the passwords on the command line out of every message.

Each address is swapped for a stand-in before the command line is parsed. No usage error and no
command can then show it, and a command that opens streams asks for the real one.
"""

from derain.addresses import is_like_url, public, scheme

_hidden: dict[str, str] = {}


def hide(arguments: list[str]) -> list[str]:
    return [_stand_in(argument) for argument in arguments]


def reveal(argument: str) -> str:
    return _hidden.get(argument, argument)


def _stand_in(argument: str) -> str:
    if not is_like_url(argument):
        return argument
    option, value = "", argument
    if argument.startswith("--") and "=" in argument.partition(":")[0]:
        name, _, value = argument.partition("=")
        option = f"{name}="
    elif argument.startswith("-o"):
        option, value = "-o", argument[2:]
    if scheme(value) and public(value) == value:
        return argument
    stand_in = f"{public(value) if scheme(value) else 'address://...'}/..."
    while _hidden.setdefault(stand_in, value) != value:
        stand_in += "."
    return option + stand_in
