import pytest

from examples import paper_experiment


def test_the_experiment_draws_four_figures_and_hides_everything(tmp_path, capsys):
    options = "--rows 100000 --min-support 30 --percent 0.2 --sensitive 2 --longest 3 --repeats 1"
    paper_experiment.main([*options.split(), "--out", str(tmp_path)])
    rows = [
        line.split(" | ")
        for line in capsys.readouterr().out.splitlines()
        if line[2:3].isdigit() and "|" in line
    ]
    assert [row[1] for row in rows] == 2 * list(paper_experiment.STRATEGIES)
    assert {row[2] for row in rows} == {"0"}
    assert all(float(row[4]) > 0 for row in rows)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == 4 * [b"\x89PNG"]


def test_a_fimi_file_with_too_few_patterns_is_explained(tmp_path):
    (tmp_path / "few.dat").write_text("1 2\n1 2\n3\n")
    with pytest.raises(SystemExit, match="Too few itemsets"):
        paper_experiment.main([str(tmp_path / "few.dat")])
