"""Follow docs/study.md in the current folder, with the Python that runs this, at a small size."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

page = (Path(__file__).parents[1] / "docs/study.md").read_text(encoding="utf-8")
for paragraph, language, code in re.findall(r"((?:.+\n)*)\n```(\w+)\n((?s:.*?))```", page):
    if language == "sh":
        words = shlex.split(re.sub(r"(repeats|n_trials)=20", r"\1=2", code).replace("\\\n", ""))
        subprocess.run([sys.executable, *words[1:]], check=True)
    else:
        path = Path(paragraph.split("`")[1])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code, encoding="utf-8")

rows = list(csv.DictReader(Path("paper/summary.csv").read_text(encoding="utf-8").splitlines()))
assert len(rows) == 6 and all(row["tail_nll"] and row["imputation_error"] for row in rows), rows
assert r"AutoN & Parzen (ours) \\" in Path("paper/table_tail_nll.tex").read_text(encoding="utf-8")
assert "parzen bandwidth=0." in Path("search/summary.md").read_text(encoding="utf-8")
