import subprocess
import sys

ASK_FROM_THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from nixgen.net import pypi

started = []
sys.addaudithook(lambda event, given: event == "subprocess.Popen" and started.append(given[1]))
with ThreadPoolExecutor(8) as pool:
    answers = set(pool.map(lambda _: pypi.public_files(), range(8)))
print(len(answers), sum("compile" in command for command in started))
"""


def test_threads_that_all_need_pypis_address_start_uv_once():
    # In a new process, where nothing has asked yet.
    assert subprocess.check_output([sys.executable, "-c", ASK_FROM_THREADS], text=True) == "1 1\n"
