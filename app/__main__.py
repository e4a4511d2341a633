"""`dlfc` and `python -m dlfc` start here."""

from dlfc.cli import stop_interrupted


def main() -> None:
    """It imports the rest itself, so that even the earliest Ctrl-C ends without a traceback."""
    try:
        from dlfc.cli.main import main as run

        run()
    except KeyboardInterrupt:
        stop_interrupted()


if __name__ == "__main__":
    main()
