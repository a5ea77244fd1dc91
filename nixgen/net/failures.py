"""The way out of a failed request, by what the server answered."""

import re

from nixgen.net import timeouts

_GITS_STATUS = re.compile(r"returned error: (\d{3})|CONNECT tunnel failed, response (\d{3})")
_GIT_WAS_REFUSED = re.compile(
    "could not read (Username|Password)|Authentication failed|Permission denied \\("
)
# The first is what git puts before any error of curl's. The others are ssh's and git's own.
_GIT_GOT_NO_ANSWER = re.compile(
    "unable to access|ssh: (connect to host|Could not resolve)|unable to (connect|look up)"
    "|RPC failed|early EOF"
)
_CRANE_WAS_REFUSED = re.compile("UNAUTHORIZED|DENIED|status code 40[13]")
_CRANE_FOUND_NOTHING = re.compile("(NAME|MANIFEST|BLOB)_UNKNOWN|NOT_FOUND|status code 404|pars")
_CRANE_GOT_NO_ANSWER = re.compile("dial tcp|proxyconnect|connection reset|timeout|EOF|tls: |x509: ")


def way_out_for(status: int | None) -> str:
    """None stands for no answer at all."""
    if status in (401, 403):
        return "Give its host a login in ~/.netrc, or check the one that it has."
    if status == 407:
        return "Give the proxy a login in https_proxy and http_proxy, or check the one that it has."
    if status in (404, 410):
        return "The server has no such file. Check the address."
    if status and (status == 429 or status >= 500):
        return "The server is down or overloaded. Try again later."
    return timeouts.WAY_OUT


def status_in(report: str) -> int | None:
    """The status in a report of uv's or rattler's, which share their HTTP library."""
    found = re.search(r"HTTP status \w+ error \((\d{3})", report)
    return int(found[1]) if found else None


def way_out_for_git(report: str, otherwise: str) -> str:
    """`otherwise` is for a server that let git in."""
    found = _GITS_STATUS.search(report)
    status = int(found[1] or found[2]) if found else None
    if status in (401, 403) or _GIT_WAS_REFUSED.search(report):
        return "Check the address, and that git has a login for it: a credential helper or ssh key."
    return way_out_for(status) if status or _GIT_GOT_NO_ANSWER.search(report) else otherwise


def way_out_for_crane(report: str) -> str:
    if _CRANE_WAS_REFUSED.search(report):
        return "Check the name, and log in with `docker login` or `crane auth login`."
    if re.search(r"status code (429|5\d\d)|TOOMANYREQUESTS|UNAVAILABLE", report):
        return way_out_for(503)
    if _CRANE_GOT_NO_ANSWER.search(report):
        return way_out_for(None)
    return "Check the name and the tag." if _CRANE_FOUND_NOTHING.search(report) else ""
