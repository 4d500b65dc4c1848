"""The names of the plain and blocked formats."""

from enum import IntEnum

from torchext import _C


class Format(IntEnum):
    """A tensor format. The values are the ids of Ascend's ACL."""

    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    FRACTAL_Z_C04 = 13
    CHWN = 14
    HWCN = 16
    C1HWNCoC0 = 25
    NDHWC = 27
    FRACTAL_ZZ = 28
    FRACTAL_NZ = 29
    NCDHW = 30
    DHWCN = 31
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33

    @staticmethod
    def parse(value: "FormatLike") -> "Format":
        """The format for a member, a name or an alias in any letter case, or an ACL id."""
        key = value.upper() if isinstance(value, str) else int(value) if isinstance(value, int) else None
        if key is None or isinstance(value, bool) or key not in _BY_KEY:
            known = ", ".join(format.name for format in Format)
            raise ValueError(f"unknown format {value!r}; the known ones are {known}")
        return _BY_KEY[key]

    @property
    def is_plain(self) -> bool:
        return _PLAIN[self.name]

    @property
    def rank(self) -> int | None:
        """The full rank of the plain tensor, or None where any will do."""
        return _RANK[self.name]


FormatLike = Format | str | int

_BY_KEY = {key: Format(id) for name, alias, id, *_ in _C.FORMATS for key in (name.upper(), alias, id) if key != ""}
_PLAIN = {name: plain for name, _, _, plain, *_ in _C.FORMATS}
_RANK = {name: rank or None for name, _, _, _, rank, *_ in _C.FORMATS}
# The formats whose pixels fold into the channel axis.
FOLDED = {name for name, *_, folded in _C.FORMATS if folded}
