"""Scrapes of 10,000 series, at rest and while a 1 GB event file is being read."""

import time

from tests.support.load import SimulatedRun, percentile, serve, step_records, workspace


def timed_scrape(server):
    began = time.monotonic()
    text = server.get("/metrics").text
    return time.monotonic() - began, text


def report(name, seconds):
    median, worst = percentile(seconds, 0.5), percentile(seconds, 0.99)
    print(f"{name}: median {median * 1e3:.0f} ms, 99th {worst * 1e3:.0f} ms of {len(seconds)}")


def main():
    with workspace() as logs:
        for number in range(100):
            SimulatedRun(logs / f"run{number}", tags=78, history=20)
        huge = logs.parent / "events.out.tfevents.1.host"
        records = b"".join(step_records(step, 1e9 + step, 10) for step in range(20_000))
        with huge.open("wb") as file:
            file.writelines([records] * (10**9 // len(records)))
        with serve(logs) as server:
            lines = timed_scrape(server)[1].splitlines()
            print(sum(not line.startswith("#") for line in lines), "series")
            report("at rest", [timed_scrape(server)[0] for _ in range(200)])
            (logs / "huge").mkdir()
            huge.rename(logs / "huge" / huge.name)
            seconds, text = [], ""
            while 'run="huge"' not in text:
                time.sleep(0.05)
                took, text = timed_scrape(server)
                seconds.append(took)
            report("during catch-up", seconds)


if __name__ == "__main__":
    main()
