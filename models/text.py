"""What a word is, in any script, and how the items of a list travel as one string.

The patterns spell out their code points. A class such as "any letter" grows with each release of Unicode, so the
trainer's engine (Rust's regex), the graph's (RE2) and Python's would disagree on it.
"""

import re
from collections.abc import Container

MAX_CHARACTERS = 2_000_000
FEWEST_HOLDERS = 5  # A model holds no word, item or whole text that fewer rows have.
ITEM_SEPARATOR = "\n"
PADDING = " \t\n\r\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"  # Around a whole text or an item, these do not count.

# Controls, spaces and punctuation: ASCII's and Latin-1's, Arabic's, Devanagari's, and the general and wide blocks.
_BETWEEN_WORDS = (
    r"\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\xd7\xf7"
    "\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u206f\u3000-\u3003\u3008-\u301f"
    "\ufe00-\ufe6f\ufeff\uff00-\uff0f\uff1a-\uff20"
)
# Signs and emoji, then the scripts that put no space between words: Thai, Lao, Tibetan and Burmese, Khmer, Chinese and
# Japanese. Korean joins them, since its endings would make most of its words rare.
_WORDS_ALONE = (
    "!?$%\xa3\xa5\u20a0-\u20cf\u2190-\u2bff\U0001f000-\U0001faff"
    "\u0e00-\u109f\u1780-\u17ff\u2e80-\u2fdf\u3040-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
    "\uac00-\ud7af"
)

WORD = f"[^{_BETWEEN_WORDS}{_WORDS_ALONE}]+|[{_WORDS_ALONE}]"
ITEM = f"[^{PADDING}](?:[^{ITEM_SEPARATOR}]*[^{PADDING}])?"
PATTERNS = {"text": WORD, "list": ITEM}  # By the type of column.


def has_any(text: str, kind: str, words: Container[str]) -> bool:
    """Whether a text holds one of these lower-case words, or a list one of these items."""
    return any(match[0].lower() in words for match in re.finditer(PATTERNS[kind], text))
