"""Run npm, installing Node.js from conda-forge when the machine has none."""

import os
import shutil
import sys

from scripts import SetupError, conda


def main() -> None:
    if not (shutil.which("node") and shutil.which("npm")):
        try:
            prefix = conda.install("node", ["nodejs>=20"])
        except SetupError as error:
            sys.exit(f"{error}\nInstall Node.js 20 or later, with npm, and try again.")
        os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    os.execvp("npm", ["npm", *sys.argv[1:]])


if __name__ == "__main__":
    main()
