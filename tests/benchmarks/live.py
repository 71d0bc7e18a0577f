"""100 live runs of 50 tags at one step a second, scraped every 15 s."""

from tests.support.load import SimulatedRun, megabytes, serve, share_of_a_core, workspace


def main():
    with workspace() as logs:
        runs = [SimulatedRun(logs / f"run{n}", tags=50, history=200) for n in range(100)]
        with serve(logs) as server:

            def advance():
                for run in runs:
                    run.advance()

            share_of_a_core(server, 10, advance)
            share = share_of_a_core(server, 60, advance)
            behind = runs[0].step - min(sample.value for sample in server.samples("training_step"))
            print(f"{share:.1%} of a core, {megabytes(server):.0f} MB, {behind:.0f} steps behind")


if __name__ == "__main__":
    main()
