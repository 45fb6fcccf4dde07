"""What the other tests take for granted about the local cluster's nodes."""

import sys
import uuid

from scripts import hadoop_install

PROBE = """
import importlib.util, sys
sys.stdin.read()
print(sys.version_info.minor, importlib.util.find_spec("pymongo"))
"""


def test_tasks_get_a_bare_python_and_leave_their_files_behind(hadoop, tmp_path):
    name = uuid.uuid4().hex
    (tmp_path / "probe.py").write_text(PROBE)
    hadoop.fs("-put", "-", f"{name}.txt", input=b"\n")
    hadoop_install.command(
        *("jar", str(hadoop_install.streaming_jar())),
        *(f"-Dmapreduce.job.name={name}", "-files", str(tmp_path / "probe.py")),
        *("-input", f"{name}.txt", "-output", name),
        *("-mapper", "python3 probe.py", "-reducer", "uniq"),
    )

    assert hadoop.fs("-cat", f"{name}/part-*").split() == [b"%d" % sys.version_info.minor, b"None"]
    (application,) = (entry for entry in hadoop.applications() if entry["name"] == name)
    assert any(hadoop.directory.glob(f"logs/userlogs/{application['id']}/*/syslog"))
    settings = hadoop.directory.glob(f"containers/usercache/*/*/{application['id']}/*/job.xml")
    assert name in next(settings).read_text()
