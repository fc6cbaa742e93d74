from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_no_folder_has_more_than_sixteen_files():
    tops = [ROOT / name for name in ("ppum_sql", "sql", "tests", "docs", "benchmarks", "examples")]
    folders = [
        path for top in tops for path in top.glob("**") if path.is_dir() and path.name != "__pycache__"
    ]
    assert len(folders) > len(tops)
    assert [folder for folder in folders if sum(path.is_file() for path in folder.iterdir()) > 16] == []
