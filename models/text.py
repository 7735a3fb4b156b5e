"""What a word is, in any script, and how the items of a list travel as one string.

The patterns spell out their code points. A class such as `\\pL` grows with each release of Unicode, so the trainer's
engine (Rust's regex) and the graph's (RE2) would disagree on it.
"""

MAX_CHARACTERS = 2_000_000
FEWEST_HOLDERS = 5  # A model holds no word, item or whole text that fewer rows have.
ITEM_SEPARATOR = "\n"
PADDING = " \t\n\r\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"  # Around a whole text, these do not count.

# Controls, spaces and punctuation: ASCII's and Latin-1's, Arabic's, Devanagari's, and the general and wide blocks.
_BETWEEN_WORDS = (
    r"\x00-\x2F\x3A-\x40\x5B-\x60\x7B-\xBF\xD7\xF7\x{60C}\x{61B}\x{61F}\x{6D4}\x{964}\x{965}\x{2000}-\x{206F}"
    r"\x{3000}-\x{3003}\x{3008}-\x{301F}\x{FE00}-\x{FE6F}\x{FEFF}\x{FF00}-\x{FF0F}\x{FF1A}-\x{FF20}"
)
# Signs and emoji, then the scripts that put no space between words: Thai and Lao, Tibetan and Burmese, Khmer, Chinese
# and Japanese. Korean joins them, since its endings would make most of its words rare.
_WORDS_ALONE = (
    r"!?$%\xA3\xA5\x{20A0}-\x{20CF}\x{2190}-\x{2BFF}\x{1F000}-\x{1FAFF}"
    r"\x{E00}-\x{109F}\x{1780}-\x{17FF}\x{2E80}-\x{2FDF}\x{3040}-\x{9FFF}\x{F900}-\x{FAFF}\x{FF66}-\x{FF9F}"
    r"\x{20000}-\x{3FFFF}\x{AC00}-\x{D7AF}"
)

WORD = f"[^{_BETWEEN_WORDS}{_WORDS_ALONE}]+|[{_WORDS_ALONE}]"
ITEM = f"[^{ITEM_SEPARATOR}]+"
