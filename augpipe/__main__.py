"""`python -m augpipe`."""

from augpipe.cli import main

if __name__ == "__main__":
    main()
