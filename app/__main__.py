"""`dlfc` and `python -m dlfc` start here."""

from dlfc.cli import interrupts


def main() -> None:
    """It imports the rest itself, so that Ctrl-C is handled from nearly the first moment."""
    interrupts.take_over()
    try:
        from dlfc.cli.main import main as run

        run()
    except KeyboardInterrupt:
        raise interrupts.interrupted() from None
    finally:
        interrupts.ignore()


if __name__ == "__main__":
    main()
