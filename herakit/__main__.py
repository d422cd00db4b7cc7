"""`python -m herakit`."""

from herakit.cli import main

if __name__ == "__main__":
    main()
