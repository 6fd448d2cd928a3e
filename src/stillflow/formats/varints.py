"""Unsigned integers in seven bits to the byte, low bits first."""


def encode_varints(*values: int) -> bytes:
    encoded = bytearray()
    for value in values:
        while value > 0x7F:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def decode_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """`count` integers from `position` on, and the position after them."""
    values: list[int] = []
    value = shift = 0
    while len(values) < count:
        if position >= len(data) or shift > 63:
            raise ValueError("a length is cut short or too long")
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            values.append(value)
            value = shift = 0
    return values, position
