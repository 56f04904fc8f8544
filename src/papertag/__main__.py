"""`python -m papertag`."""

from papertag.cli import main

if __name__ == "__main__":
    main()
