"""Adds, replaces and deletes strings in the lists of a TOML file, in the style around them."""

import re
from typing import Any

import tomlkit
from attrs import define

from nixgen.errors import Keys
from nixgen.manifest.editing.spans import Kind, Span, sections_of
from nixgen.manifest.lines import dotted

_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(?:#[^\r\n]*)?(?P<end>\r\n|\r|\n|\Z)")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*+)*+,")


@define
class TomlText:
    text: str
    """Valid TOML, perhaps with a byte order mark and any kind of line ends."""

    @property
    def plain(self) -> str:
        """As a text file is read."""
        return re.sub(r"\r\n?", "\n", self.text).removeprefix("\ufeff")

    @property
    def document(self) -> dict[str, Any]:
        return tomlkit.parse(self.plain).unwrap()

    def add_empty_list(self, keys: Keys) -> None:
        self._add_key(keys, "[]")

    def append(self, keys: Keys, item: str) -> None:
        """Makes the list, and the tables around it, if they are missing."""
        if array := self._find(keys):
            self._add_child(array, quoted(item))
        else:
            self._add_key(keys, f"[{quoted(item)}]")

    def replace(self, keys: Keys, item: str) -> None:
        """`keys` ends with an index."""
        old = self._find(keys)
        assert old is not None
        self._splice(old.start, old.end, quoted(item))

    def delete(self, keys: Keys) -> None:
        """Deletes an item, or a table with all its parts. A comment beside it goes too."""
        while True:
            spans = self._spans()
            doomed = next((span for span in spans if span.keys[: len(keys)] == keys), None)
            if doomed is None:
                return
            holder = next((span for span in spans if doomed in span.children), None)
            if holder and holder.kind is not Kind.SECTION:
                self._delete_child(holder, doomed)
            else:
                self._delete_lines(doomed)
            # The next item now has its index.
            if isinstance(keys[-1], int):
                return

    def _add_key(self, keys: Keys, value: str) -> None:
        spans = self._spans()
        tables = (span for span in spans if span.kind in (Kind.SECTION, Kind.INLINE_TABLE))
        around = (table for table in tables if keys[: len(table.keys)] == table.keys)
        holder = max(around, key=lambda table: len(table.keys))
        depth, parent = len(holder.keys), keys[:-1]
        entry = f"{dotted(keys[depth:])} = {value}"
        related = [child for child in holder.children if child.keys[depth] == keys[depth]]
        below = [s for s in spans if s.kind is Kind.SECTION and s.keys[: len(parent)] == parent]
        section = f"[{dotted(parent)}]\n{dotted(keys[-1:])} = {value}\n"
        if holder.kind is Kind.INLINE_TABLE:
            self._add_child(holder, entry)
        elif related or holder.keys == parent or (holder.keys and not below):
            self._add_line_after((related or holder.children or [holder])[-1], entry)
        elif below:
            start = self._start_of_comments_above(below[0])
            self._splice(start, start, f"{section}\n")
        else:
            line_ends = len(re.findall(r"\r\n?|\n", self.text[len(self.text.rstrip("\r\n")) :]))
            self._splice(len(self.text), len(self.text), "\n" * (2 - line_ends) + section)

    def _add_child(self, holder: Span, child: str) -> None:
        """To an array or an inline table."""
        closing = holder.end - 1
        closes_on_own_line = self._begins_its_line(closing)
        if not holder.children and closes_on_own_line:
            start = self._line_start(closing)
            self._splice(start, start, f"{self._indent(closing)}  {child},\n")
        elif not holder.children:
            start = len(self.text[:closing].rstrip(" \t"))
            self._splice(start, closing, child if holder.kind is Kind.ARRAY else f" {child} ")
        elif closes_on_own_line:
            last = holder.children[-1]
            has_comma = bool(_COMMA.match(self.text, last.end))
            start = self._line_start(closing)
            self._splice(start, start, f"{self._indent(last.start)}{child}{',' * has_comma}\n")
            self._splice(last.end, last.end, "" if has_comma else ",")
        else:
            last = holder.children[-1]
            gap = f"\n{self._indent(last.start)}" if self._begins_its_line(last.start) else " "
            self._splice(last.end, last.end, f",{gap}{child}")

    def _add_line_after(self, span: Span, line: str) -> None:
        rest = _REST_OF_LINE.match(self.text, span.end)
        assert rest is not None
        self._splice(rest.start("end"), rest.start("end"), f"\n{self._indent(span.start)}{line}")

    def _delete_child(self, holder: Span, child: Span) -> None:
        comma = _COMMA.match(self.text, child.end)
        rest = _REST_OF_LINE.match(self.text, child.end)
        if comma and not (rest and comma.end() > rest.end()):
            start, end = child.start, comma.end()
        else:
            # The comma that must go is on a later line, or before the last item.
            start, end = child.start, child.end
            earlier = holder.children[: holder.children.index(child)]
            comma = comma or (_COMMA.match(self.text, earlier[-1].end) if earlier else None)
        if rest and self._begins_its_line(start):
            start, end = self._line_start(start), rest.end()
        elif rest or child is holder.children[-1]:
            if not self._begins_its_line(start):
                start = len(self.text[:start].rstrip(" \t"))
        else:
            end = len(self.text) - len(self.text[end:].lstrip(" \t"))
        cuts = {(start, end)}
        if comma and not start < comma.end() <= end:
            cuts.add((comma.end() - 1, comma.end()))
        for cut in sorted(cuts, reverse=True):
            self._splice(*cut, "")

    def _delete_lines(self, span: Span) -> None:
        rest = _REST_OF_LINE.match(self.text, span.end)
        assert rest is not None
        start, end = self._line_start(span.start), rest.end()
        # Of the blank lines around a table, one is enough.
        blank = re.search(r"(?<=\n)\r?\n\Z", self.text[:start])
        if blank and self.text[end : end + 1] in ("", "\r", "\n"):
            start = blank.start()
        self._splice(start, end, "")

    def _spans(self) -> list[Span]:
        return [span for section in sections_of(self.text) for span in section.walk()]

    def _find(self, keys: Keys) -> Span | None:
        return next((span for span in self._spans() if span.keys == keys), None)

    def _splice(self, start: int, end: int, new: str) -> None:
        line_end = found[0] if (found := re.search(r"\r\n?|\n", self.text)) else "\n"
        self.text = self.text[:start] + new.replace("\n", line_end) + self.text[end:]

    def _line_start(self, position: int) -> int:
        first = int(self.text.startswith("\ufeff"))
        return max(first, *(self.text.rfind(end, 0, position) + 1 for end in "\r\n"))

    def _begins_its_line(self, position: int) -> bool:
        return not self.text[self._line_start(position) : position].strip()

    def _indent(self, position: int) -> str:
        before = self.text[self._line_start(position) : position]
        return before[: len(before) - len(before.lstrip())]

    def _start_of_comments_above(self, section: Span) -> int:
        earlier = [one.end for one in sections_of(self.text) if one.start < section.start]
        start = self._line_start(section.start)
        while start > max(earlier, default=0):
            above = self._line_start(start - 1 - self.text.endswith("\r\n", 0, start))
            if above < max(earlier) or not self.text[above:start].lstrip().startswith("#"):
                break
            start = above
        return start


def quoted(text: str) -> str:
    needs_no_escapes = '"' in text and "'" not in text and text.isprintable()
    return tomlkit.string(text, literal=needs_no_escapes).as_string()
