"""`python -m mrjs`, which is the same as `mrjs`."""

from mrjs.cli import main

if __name__ == "__main__":
    main()
