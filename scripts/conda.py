"""Install programs from conda-forge into .local/, with no conda tool present."""

import asyncio
import fcntl
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from scripts import LOCAL, SetupError


def install(name: str, specs: Sequence[str], *, foreign_x86: bool = False) -> Path:
    """Return the prefix .local/NAME, installing `specs` there unless that is already done.

    `foreign_x86` takes the linux-64 builds whatever this machine is, for use under an emulator.
    """
    prefix = LOCAL / name
    stamp = prefix / ".installed"
    # The prefix is part of the stamp because conda writes it into the files that it installs.
    wanted = "\n".join([str(prefix), *specs])
    LOCAL.mkdir(exist_ok=True)
    with (LOCAL / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {', '.join(specs)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(prefix, specs, foreign_x86))
            except Exception as error:  # rattler's errors share no base class.
                raise SetupError(f"Could not install {name} from conda-forge: {error}") from error
            stamp.write_text(wanted)
    return prefix


async def _install(prefix: Path, specs: Sequence[str], foreign_x86: bool) -> None:
    # Imported here because most runs find everything installed.
    import rattler

    cache = LOCAL / "conda-cache"
    if foreign_x86:
        platform = rattler.Subdir("linux-64")
        # What the emulated machine offers; its C library comes from the sysroot package.
        system = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in [("__unix", "0"), ("__linux", "5.10"), ("__glibc", "2.28")]
        ]
    else:
        platform = rattler.Subdir.current()
        system = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[platform, "noarch"],
        virtual_packages=system,
    )
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", platform=platform, show_progress=False
    )
