"""How long Chromium takes to open a session, short and long."""

import time
from statistics import median

from benchmarks.scratch import scratch_home
from benchmarks.stop import add_exchange
from mempalace import Palace
from tests.support.browser import address, chromium, serving
from tests.support.transcripts import Transcript

SIZES = (50, 5000)
ROUNDS = 15


def paths_of(home, size):
    session = Transcript(home / str(size))
    for number in range(size):
        add_exchange(session, number)
    palace = Palace()
    palace.mine(session.path, embed=False)
    hit = palace.search(f'"Job {size // 2}"', session=session.session, keyword=True)[0]
    start = f"/session?id={session.session}"
    return {"its start": start, "a hit": f"{start}&at={hit.id}", "its end": f"{start}&at=end"}


def seconds(page, url):
    start = time.perf_counter()
    page.goto(url)
    page.evaluate("new Promise(requestAnimationFrame)")
    return time.perf_counter() - start


def main():
    with scratch_home() as home:
        paths = [paths_of(home, size) for size in SIZES]
        with serving() as viewer, chromium() as browser:
            page = browser.new_page()
            print("opened at   50 exchanges   5,000   ratio")
            for place in paths[0]:
                urls = [address(viewer, each[place]) for each in paths]
                rounds = [[seconds(page, url) for url in urls] for _ in range(ROUNDS)]
                short, long = (median(times) * 1000 for times in zip(*rounds, strict=True))
                print(f"{place:<12}{short:>9.0f} ms{long:>5.0f} ms{long / short:>7.2f}×")


if __name__ == "__main__":
    main()
