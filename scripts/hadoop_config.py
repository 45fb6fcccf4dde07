"""Write the local cluster's configuration, with ports that are free at this moment."""

import re
import shlex
import socket
import tomllib
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from scripts.hadoop_install import FILES, HOME
from scripts.mongo import HOST

DIRECTORY = HOME / "etc"
SHARED_CLASSES = HOME / "classes.jsa"

JAVA_OPTIONS = [
    # Nearly every JVM here is short-lived, so a quick start beats peak speed.
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m"),
    # An archive that is missing or stale is passed over, and must not be remarked on in stdout.
    *(f"-XX:SharedArchiveFile={SHARED_CLASSES}", "-Xlog:disable"),
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
]


def write(directory: Path, java_home: Path) -> None:
    """Configure a cluster that keeps its data and logs in `directory`."""
    options = " ".join(JAVA_OPTIONS)
    write_exports(
        DIRECTORY / "hadoop-env.sh",
        {"JAVA_HOME": str(java_home), "HADOOP_OPTS": f"{options} -Xmx512m"},
    )
    template = (FILES / "site.toml").read_text()
    values = {
        "home": str(HOME),
        "directory": str(directory),
        # YARN puts the working directory first, which would rule the shared classes out.
        "container_options": f"{options} -cp {HOME}/lib/*:$CLASSPATH",
        **_free_ports(re.findall(r"@(port\.[a-z_]+)@", template)),
    }
    for name, properties in tomllib.loads(template).items():
        root = ElementTree.Element("configuration")
        for key, value in properties.items():
            text = str(value).lower() if isinstance(value, bool) else str(value)
            entry = ElementTree.SubElement(root, "property")
            ElementTree.SubElement(entry, "name").text = key
            ElementTree.SubElement(entry, "value").text = re.sub(
                r"@([a-z_.]+)@", lambda match: values[match[1]], text
            )
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(DIRECTORY / f"{name}.xml", encoding="utf-8")


def read(name: str, key: str) -> str:
    """A property's value in the file NAME.xml."""
    return ElementTree.parse(DIRECTORY / f"{name}.xml").findtext(f"*[name='{key}']/value", "")


def write_exports(path: Path, variables: dict[str, str]) -> None:
    path.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in variables.items()))


def _free_ports(names: list[str]) -> dict[str, str]:
    # All are held at once, so that no two are the same.
    with ExitStack() as stack:
        return {
            name: str(stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1])
            for name in names
        }
