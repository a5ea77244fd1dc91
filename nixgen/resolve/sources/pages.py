"""Telling a sign-in or error page from the file that was asked for."""

import posixpath
import re
from pathlib import Path
from urllib.parse import urlsplit

_PAGE = re.compile(
    rb"(?is)(\xef\xbb\xbf)?\s*+((<\?xml.*?\?>|<!--.*?-->)\s*+)*+<(!doctype\s+html|html|head)[\s>]"
)
_NAME_OF_A_PAGE = re.compile(
    r"(?i)\.([sx]?html?|php|aspx?|jsp|cgi|j2|jinja2?|te?mpl|tpl|template|ejs|erb|hbs|mustache)\b"
)
_SCRIPT = re.compile(r"(?i)\.(php|aspx?|jsp|cgi)$")
_HAS_AN_EXTENSION = re.compile(r"\.\d?[A-Za-z]\w*$")


def is_unexpected_page(file: Path, url: str, saved_as: str = "") -> bool:
    """Whether `file` is a web page, although its name in `url` or `saved_as` says otherwise."""
    names = [posixpath.basename(path) for path in (urlsplit(url).path, saved_as)]
    # A script such as download.php may serve any file.
    if _SCRIPT.search(names[0]) and _HAS_AN_EXTENSION.search(names[1]):
        del names[0]
    if any(map(_NAME_OF_A_PAGE.search, names)) or not any(map(_HAS_AN_EXTENSION.search, names)):
        return False
    with file.open("rb") as stream:
        return bool(_PAGE.match(stream.read(8192)))
