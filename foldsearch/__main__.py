"""The `foldsearch` program."""

import gc


def start() -> None:
    # Nearly all objects come from imports and stay. Looking through them for garbage, again and
    # again and once more at the end, would take a fifth of a short search's time.
    gc.set_threshold(200_000)
    from foldsearch.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
