"""Notes that were exported as HTML, as RTF, or with their line breaks escaped."""

from functools import cache, partial
from typing import Any

import polars as pl

from textpci_dist.values.html_tags import ATTRIBUTES, with_text_escaped, without_unseen_parts
from textpci_dist.values.rewriting import only_where, rewritten

_RTF = r"^\s*\{\\rtf"
_BLOCK_TAG = rf"(?i)<(?:/(?:p|div|body|html|t[dr]|li|h[1-6]|pre)\s*>|(?:br|p|div){ATTRIBUTES}>)"
_INLINE_HTML = (
    r"(?i)</(?:span|font|[biu]|strong|em|a|su[bp])\s*>|&(?:nbsp|lt|gt|amp|quot|apos|#\d{1,6}|#x[\da-f]{1,5});"
)
# As JSON, databases, HL7 and Excel write them.
_ESCAPED_BREAK = r"\\{1,2}r\\{1,2}n|\\{1,2}[nr]|\\\.br\\|\\X0D\\\\X0A\\|\\X0D0A\\|\\X0[AD]\\|_x000D_"


def has_markup(notes: pl.Series) -> pl.Series:
    suspects = notes.set(~notes.str.contains("[<&{]").fill_null(False), "")
    return suspects.str.contains(f"{_RTF}|{_BLOCK_TAG}|{_INLINE_HTML}")


def plain_text(notes: pl.Series) -> pl.Series:
    """Each note as a reader would see it. Plain notes stay as they are."""
    notes = only_where(has_markup(notes), notes, _all_rendered)
    # In a note with real line breaks, a backslash is the writer's own.
    is_escaped = notes.str.contains(_ESCAPED_BREAK) & ~notes.str.contains(r"\n\s*\S")
    notes = only_where(is_escaped, notes, partial(rewritten, rules=[(_ESCAPED_BREAK, "\n"), (r"\\{1,2}t", "\t")]))
    return notes.str.replace_all("_x000D_", "", literal=True)


def _all_rendered(marked: pl.Series) -> pl.Series:
    return pl.Series(
        map(_rendered, marked, marked.str.contains(_RTF), marked.str.contains(_BLOCK_TAG)), dtype=pl.String
    )


def _rendered(note: str, is_rtf: bool, has_blocks: bool) -> str:
    from inscriptis import get_text
    from striprtf.striprtf import rtf_to_text

    if is_rtf:
        # RTF writes a character outside the basic plane as two halves.
        return rtf_to_text(note, errors="replace").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if has_blocks:
        return get_text(f"<div>{with_text_escaped(without_unseen_parts(note))}</div>", _html_settings())
    # Text with only an entity or a bold word still means its line breaks.
    return get_text(f"<pre>{with_text_escaped(note)}</pre>", _html_settings())


@cache
def _html_settings() -> Any:
    """A table is read row by row. Laid out in columns, one long cell would pad every other to its width."""
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.html_properties import Display
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.html_element import HtmlElement
    from inscriptis.model.tag import CustomHtmlTagHandlerMapping

    lines = dict.fromkeys(["p", "tr", "table", "ul", "ol"], HtmlElement(display=Display.block))
    cells = dict.fromkeys(["td", "th"], HtmlElement(display=Display.inline, suffix=" "))
    ignored: dict[str, Any] = dict.fromkeys(["table", "tr", "td", "th"], lambda *_: None)
    handlers = CustomHtmlTagHandlerMapping(ignored, ignored)
    return ParserConfig(CSS_PROFILES["strict"] | lines | cells, custom_html_tag_handler_mapping=handlers)
