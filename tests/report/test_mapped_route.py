from itertools import pairwise

from support.grid_worlds import LetterGrid

import larl
from larl.report import write_report
from larl.report.mapped_route import draw_mapped_route


def test_a_grid_run_shows_its_rules_and_an_episode(tmp_path):
    run = larl.train(LetterGrid(), advice="F(a & F b)", steps=400, out=tmp_path)
    route = draw_mapped_route(run, run.policy)
    objects, points = dict(route.objects), [*segment.points for segment in route.segments]
    assert [objects[segment.points[-1]] for segment in route.segments] == ["6", "7"]
    assert all(abs(x - u) + abs(y - v) <= 1 for (x, y), (u, v) in pairwise(points))
    page = write_report(tmp_path).read_text(encoding="utf-8")
    assert "label a" in str(run.policy.world_model)
    assert str(run.policy.world_model) in page
    assert "A played episode" in page
