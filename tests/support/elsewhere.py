"""Another machine, as far as namespaces make one: no network, its own name, and a later clock."""

import os
import shlex
import subprocess

TEN_YEARS = 10 * 365 * 24 * 3600

# For /etc/ld.so.preload, so it also reaches builders. It needs no libc, as it meets several.
_CLOCK = f"""
struct moment {{ long seconds, fraction; }};
int clock_gettime(int clock, struct moment *now) {{
  long status;
  __asm__ volatile("syscall" : "=a"(status) : "a"(228), "D"(clock), "S"(now)
                   : "rcx", "r11", "memory");
  if (!status && (clock == 0 || clock == 5)) now->seconds += {TEN_YEARS};
  return status ? -1 : 0;
}}
int gettimeofday(struct moment *now, void *zone) {{
  if (now) clock_gettime(0, now), now->fraction /= 1000;
  return 0;
}}
long time(long *seconds) {{
  struct moment now;
  clock_gettime(0, &now);
  return seconds ? *seconds = now.seconds : now.seconds;
}}
"""

_SET_UP = """
    hostname elsewhere
    mount -t overlay overlay -o lowerdir={folder}/etc:/etc /etc
    umask 027
    exec "$@"
"""


def in_ten_years(folder):
    """The start of a command that runs the rest there, in Turkish and on Chatham Island."""
    (folder / "etc").mkdir()
    command = ["gcc", "-O1", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", folder / "clock.so"]
    subprocess.run(command, input=_CLOCK, text=True, check=True)
    (folder / "etc/ld.so.preload").write_text(f"{folder}/clock.so\n")
    locale = ["localedef", "-i", "tr_TR", "-f", "UTF-8", folder / "tr_TR.UTF-8"]
    subprocess.run(locale, check=True)
    variables = ["TZ=Pacific/Chatham", "LC_ALL=tr_TR.UTF-8", f"LOCPATH={folder}"]
    script = _SET_UP.format(folder=shlex.quote(os.fspath(folder)))
    return ["unshare", "--net", "--uts", "--mount", "sh", "-ec", script, "-", "env", *variables]
