"""The writing system of a code point, by the numbers that ICU gives them."""

import functools

from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel, no_gradient
from stillflow.graph.shape_query import same_as_input
from stillflow.ops.strings.elements import each
from stillflow.ops.strings.regex import compiled

no_gradient("UnicodeScript")

_INVALID, _UNKNOWN = -1, 103
# A script's number is its position here. A dash is a number that no character has.
_SCRIPTS = """
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari Ethiopic
Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin
Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu Thaana Thai Tibetan
Canadian_Aboriginal Yi Tagalog Hanunoo Buhid Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le
Ugaritic - Buginese Glagolitic Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak -
Brahmi Cham - - - - Egyptian_Hieroglyphs - - - Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - - Lepcha
Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa Phoenician Miao - - - - - - Vai -
Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang Saurashtra SignWriting Sundanese -
Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi Manichaean Inscriptional_Pahlavi Psalter_Pahlavi -
Inscriptional_Parthian Samaritan Tai_Viet - - Bamum Lisu - Old_South_Arabian Bassa_Vah Duployan Elbasan
Grantha - - Mende_Kikakui Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi - -
Mro Nushu Sharada Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian
Mahajani Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - - Masaram_Gondi
Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian
"""


@functools.lru_cache(maxsize=1 << 16)
def _script_of(point: int) -> int:
    if not 0 <= point <= 0x10FFFF:
        return _INVALID
    character = chr(point).encode(errors="ignore")
    for number, name in enumerate(_SCRIPTS.split()):
        if name != "-" and compiled(rb"\p{%b}" % name.encode()).match(character):
            return number
    return _UNKNOWN


@kernel("UnicodeScript", shape=same_as_input, host=True)
def _unicode_script(k: Kernel, points: Array) -> Array:
    return each(_script_of, points, dtype=int)
