"""Assemble a Hadoop home in .local/hadoop from Maven's artefacts."""

import os
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from scripts import LOCAL, SetupError, conda

FILES = Path(__file__).with_name("hadoop_files")
# mrjob walks this folder in search of the streaming jar, so the cluster's data is elsewhere.
HOME = LOCAL / "hadoop"
COMMAND = HOME / "bin" / "hadoop"
# Later versions of Java have dropped calls on which this Hadoop relies.
JAVA_VERSION = "17"


def java_home() -> Path:
    """The machine's Java if it has the right version, and otherwise conda-forge's."""
    if java := shutil.which("java"):
        home = Path(java).resolve().parent.parent
        release = home / "release"
        if release.exists() and re.search(rf'JAVA_VERSION="{JAVA_VERSION}\b', release.read_text()):
            return home
    return conda.install("java", [f"openjdk={JAVA_VERSION}"]) / "lib" / "jvm"


def install() -> None:
    """Fetch the jars, unless that is already done, and put the launcher beside them."""
    stamp = HOME / ".installed"
    wanted = (FILES / "pom.xml").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing Hadoop into {HOME}", file=sys.stderr)
        shutil.rmtree(HOME, ignore_errors=True)
        _fetch_jars()
        stamp.write_text(wanted)
    for folder, name in [("bin", "hadoop"), ("etc", "log4j.properties")]:
        (HOME / folder).mkdir(exist_ok=True)
        shutil.copy(FILES / name, HOME / folder)
    # HDFS will not start without the folders of its web pages, which its jar leaves out.
    for daemon in ["hdfs", "datanode"]:
        (HOME / "etc" / "webapps" / daemon).mkdir(parents=True, exist_ok=True)


def streaming_jar() -> Path:
    return next(HOME.glob("lib/hadoop-streaming-*.jar"))


def command(*arguments: str, input: bytes | None = None, java_options: str = "") -> bytes:
    """Run `hadoop` with `arguments`, and return its output."""
    done = subprocess.run(
        [COMMAND, *arguments],
        input=input or b"",
        env={**os.environ, "HADOOP_CLIENT_OPTS": java_options},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        reason = done.stderr.decode(errors="replace")
        raise SetupError(f"hadoop {' '.join(arguments)} failed:\n{reason}")
    return done.stdout


def _fetch_jars() -> None:
    HOME.mkdir(parents=True)
    shutil.copy(FILES / "pom.xml", HOME)
    maven = shutil.which("mvn") or conda.install("maven", ["maven"]) / "bin" / "mvn"
    fetch = subprocess.run(
        [
            *(str(maven), "--batch-mode", "--quiet", "dependency:copy-dependencies"),
            # The test jars carry configuration files that would hide the cluster's.
            *("-DoutputDirectory=lib", "-DexcludeClassifiers=tests"),
        ],
        cwd=HOME,
        env={**os.environ, "JAVA_HOME": str(java_home()), **_trust_settings()},
        capture_output=True,
        text=True,
        check=False,
    )
    if fetch.returncode:
        raise SetupError(f"Maven could not fetch Hadoop:\n{fetch.stdout}{fetch.stderr}")


def _trust_settings() -> dict[str, str]:
    # conda-forge's Java does not know the authorities that the machine trusts, such as a proxy's.
    bundle = ssl.get_default_verify_paths().cafile
    if not bundle or not java_home().is_relative_to(LOCAL):
        return {}
    store = HOME / "authorities.jks"
    java = java_home() / "bin" / "java"
    subprocess.run([java, FILES / "TrustStore.java", bundle, store], check=True)
    return {"MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} -Djavax.net.ssl.trustStore={store}"}
