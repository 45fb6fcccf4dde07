"""One job with every kind of step gives the same records on every runner."""

import json
import subprocess
import sys

import pytest

import mrjs
from scripts import FIXTURES, ROOT

FILES = {
    "job.yaml": """
        input: NEWS
        steps:
          - name: check
            rules: rules.csv
            rejects: rejected.jsonl
          - rows:
              each: words = description.split(" ").length
              output: {words: int}
          - operator: ops.py:Scale
            with: {factor: 2}
          - script: |
              function map(id, doc) { emit([doc.source, doc.tags[0]], doc.words); }
              function reduce(key, vals) { return vals.reduce((a, b) => a + b); }
          - script: |
              function map(id, doc) { emit(doc.key[0], doc.value); }
              function reduce(key, vals) { return {job: "child.yaml", most: Math.max(...vals)}; }
          - subjob: {path_field: job}
    """,
    "child.yaml": """
        input: {start: {key: "", most: 0}}
        steps:
          - rows: {each: most += 1}
    """,
    "rules.csv": """
        rule,code,msg
        size(input_row.entities) > 4,few,too few entities
    """,
    "ops.py": """
        import mrjs

        class Scale(mrjs.Operator):
            factor: int

            def execute(self, rows):
                for row in rows:
                    yield row | {"words": row["words"] * self.factor}
    """,
}


SPARK = ["--spark-master", "local-cluster[2,1,1024]"]
# A site may have this, and Hadoop would then skip every line between two steps.
LOSSY = ["-D", "mapreduce.input.linerecordreader.line.maxlength=10"]


@pytest.mark.parametrize(("runner", "words"), [("hadoop", LOSSY), ("spark", SPARK)])
def test_a_pipeline(hadoop, tmp_path, monkeypatch, runner, words):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    for name, text in FILES.items():
        filled = text.replace("\n        ", "\n").replace("NEWS", str(FIXTURES / "news.jsonl"))
        (tmp_path / name).write_text(filled.strip() + "\n")

    def outcome(**options):
        summary = mrjs.run(tmp_path / "job.yaml", splits=3, reducers=2, **options)
        records = sorted(summary, key=lambda record: record["key"])
        return records, summary.counts, summary.steps, (tmp_path / "rejected.jsonl").read_text()

    expected = outcome()
    assert len(expected[0]) == 8
    assert 0 < expected[1]["rejected"] == expected[3].count("\n")
    (tmp_path / "rejected.jsonl").unlink()
    assert outcome(runner=runner, runner_args=words) == expected


def test_a_submitted_job_on_spark_with_hdfs_files(hadoop, uri, db, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("MONGODB_URI", uri)
    script, news = ROOT / "jobs" / "word_count.js", FIXTURES / "news.jsonl"
    hadoop.fs("-put", news, f"/{db.name}.jsonl")

    def command(*words):
        return subprocess.check_output([sys.executable, "-m", "mrjs", *words], timeout=300)

    places = "--input", f"hdfs:///{db.name}.jsonl", "--output", f"hdfs:///{db.name}.out.jsonl"
    command("submit", script, "--title", db.name, *places, "-r", "spark", "--", *SPARK)
    assert json.loads(command("status", db.name, "--json"))["state"] == "succeeded"
    found = map(json.loads, hadoop.fs("-cat", f"/{db.name}.out.jsonl").splitlines())
    assert {record["key"]: record["count"] for record in found} == {
        record["key"]: record["count"] for record in mrjs.run(script, input=news)
    }
