import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / ".scripts/folder_order.py"


@pytest.mark.parametrize("source, include, allowed", [
    ("agent/a.cc", '"events/records.h"', True),
    ("agent/sources/a.cc", '"agent/b.h"', True),
    ("base/a.h", "<vector>", True),
    ("events/a.cc", '"buffer/layout.h"', False),
    ("base/a.h", "<agent/agent.h>", False),
    ("buffer/a.cc", '"jankbox.h"', False),
    ("cli/a.cc", '"../backend/a.h"', False),
    ("cli/a.cc", '"tests/support/results.h"', False),
])
def test_only_earlier_rows_may_be_included(tmp_path, source, include, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f"#include {include}\n")
    result = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)
    assert (result.returncode == 0) == allowed
    assert (f"{source}:1" in result.stderr) != allowed
