import re
from pathlib import Path

README = Path(__file__).resolve().parents[2] / "README.md"


def test_the_python_blocks_run_in_order():
    text = README.read_text("utf-8")
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks
    names = {}
    for block in blocks:
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], README, "exec"), names)
