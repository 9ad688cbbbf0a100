"""`python -m gapsight`."""

from gapsight.cli import main

if __name__ == "__main__":
    main()
