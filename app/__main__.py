"""`dlfc` and `python -m dlfc` start here."""

from dlfc.cli import interrupts


def main() -> None:
    """It imports the rest itself, so that Ctrl-C is handled from nearly the first moment."""
    interrupts.take_over()
    from dlfc.cli.main import main as run

    run()


if __name__ == "__main__":
    main()
