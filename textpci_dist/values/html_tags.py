"""Telling the tags and entities of HTML from the `<` and `&` that a writer typed.

A parser takes any `<` before a letter for a tag, and drops all that follows up to the next `>`.
"""

import re
from html.entities import name2codepoint

# An attribute has a value or is one of a few switches, so "<b and c>" is no tag. Polars reads this pattern too.
ATTRIBUTES = (
    r"""(?:\s+(?:[a-z][\w:.-]*\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>"'][^\s<>]*)"""
    r"|nowrap|noshade|checked|selected|disabled|readonly|compact|hidden|border|async|defer))*\s*/?"
)
# These are tags even if nothing closes them, as in an export that was cut short.
_COMMON = re.compile(
    r"html|body|meta|link|p|div|br|hr|pre|h[1-6]|[uod]l|li|d[td]|table|t[rdh]|tbody|thead|col|span|font|[abiu]|em"
    r"|strong|su[bp]|img|input|wbr"
)
# A parser hides all that follows one of these, if it has no end.
_HIDING = ("script", "style", "title")
# A parser drops the rest of a page whose tags are nested some 250 deep, as unclosed ones soon are.
_DEEPEST = 100
_EMPTY = ("br", "hr", "img", "input", "meta", "link", "col", "wbr")
_LINE = re.compile(r"p|div|tr|li|d[td]|h[1-6]")
_NAME = r"[a-z][a-z0-9]*(?:[:-][a-z0-9]+)?"
# A search for the end stops at the next opening, so an unclosed one hides nothing and the time stays linear.
_UNSEEN = re.compile(
    rf"<(script|style|title){ATTRIBUTES}>(?:(?!<\1).)*?</\1\s*>|<!--(?:(?!<!--).)*?-->"
    r"|<!doctype html[^<>]*>|<\?xml[^<>]*>|<!\[(?:if [^<>]*|endif)\]>",
    re.IGNORECASE | re.DOTALL,
)
_OPENING = re.compile(rf"<(?:/?(?P<name>{_NAME}){ATTRIBUTES}>)?", re.IGNORECASE)
_CLOSING = re.compile(rf"</({_NAME})\s*>")
_AMPERSAND = re.compile(r"&(?:(?:#\d+|#[xX][\da-fA-F]+|apos);|nbsp|(?P<name>[A-Za-z]+\d*);)?")


def without_unseen_parts(page: str) -> str:
    """Drop the scripts, styles, title, comments and declarations that have an end."""
    return _UNSEEN.sub("", page)


def with_text_escaped(note: str) -> str:
    """Escape each `<` that opens no tag, and each `&` that opens no entity."""
    closed = set(_CLOSING.findall(note.lower()))
    open_tags: list[str] = []

    def tag(found: re.Match[str]) -> str:
        name = (found["name"] or "").lower()
        if name in ("html", "body"):
            # A parser drops what follows their end, such as an addendum.
            return " "
        is_tag = name in closed or found[0].endswith("/>") or _COMMON.fullmatch(name)
        if not is_tag or name in _HIDING:
            return "&lt;" + found[0][1:]
        if found[0].startswith("</"):
            if name in open_tags:
                open_tags.remove(name)
        elif name not in _EMPTY and not found[0].endswith("/>"):
            if len(open_tags) >= _DEEPEST:
                return "<br>" if _LINE.fullmatch(name) else " "
            open_tags.append(name)
        return found[0]

    return _OPENING.sub(tag, _AMPERSAND.sub(_entity, note))


def _entity(found: re.Match[str]) -> str:
    is_entity = found["name"] in name2codepoint if found["name"] else found[0] != "&"
    return found[0] if is_entity else "&amp;" + found[0][1:]
