"""Names that stand for a numbered sequence of pictures: `shot.%04d.exr` and `shot.####.exr`."""

import re
from dataclasses import dataclass

# A letter or digit right after the field makes it ordinary text, as in `take #2.png`.
_PATTERN = re.compile(r"(.*)(?:%(\d{0,2})d|(?<!#)(#+))(?![^\W_]|#)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Pattern:
    before: str
    digits: int  # numbers are padded with zeros to this many
    after: str

    @classmethod
    def parse(cls, name: str) -> "Pattern | None":
        if not (match := _PATTERN.fullmatch(name)):
            return None
        before, width, hashes, after = match.groups()
        return cls(before, len(hashes) if hashes else int(width or 1), after)

    def name(self, number: int) -> str:
        return f"{self.before}{number:0{self.digits}}{self.after}"

    def number(self, name: str) -> int | None:
        """None if the name is not one of this sequence. A field of one digit takes any padding."""
        field = name.removeprefix(self.before).removesuffix(self.after)
        if not (field.isascii() and field.isdigit()) or self.before + field + self.after != name:
            return None
        return int(field) if self.digits == 1 or self.name(int(field)) == name else None

    def marked(self, mark: str) -> str:
        """The pattern's name with a word added before the number: `shot.derained.####.exr`."""
        stem = self.before.rstrip("._- ")
        joint = self.before.removeprefix(stem) or "."
        return f"{(stem + mark).lstrip('.')}{joint}{'#' * self.digits}{self.after}"
