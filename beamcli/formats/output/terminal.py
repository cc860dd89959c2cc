"""Text that a terminal shows and cannot obey."""

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def safe(text: str) -> str:
    """With control characters spelled out."""
    return text.translate(_VISIBLE).encode(errors="backslashreplace").decode()


def safe_lines(text: str) -> str:
    """As `safe`, but keeps line ends and tabs."""
    return "\n".join("\t".join(map(safe, line.split("\t"))) for line in text.split("\n"))
