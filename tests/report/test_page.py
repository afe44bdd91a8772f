import json
import shutil
from itertools import pairwise

import pytest
from support.corridor import Corridor, labels

import larl
from larl.report import draw_route, list_hypotheses, write_report

MARKUP = "</pre></svg><script>document.title='ran'</script><img src=x> {{ 7*7 }} $\\bad$"


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    return larl.train("traffic-2", steps=3_000, out=tmp_path_factory.mktemp("traffic"))


@pytest.fixture(scope="module")
def markup_run(tmp_path_factory):
    advice = larl.Dfa.milestones(json.dumps(MARKUP), "door")
    return larl.train(
        Corridor(),
        labels=lambda *step: {MARKUP if name == "key" else name for name in labels(*step)},
        task=MARKUP,
        propositions={MARKUP: MARKUP, "door": ""},
        llm=lambda messages: f"{MARKUP}\n{json.dumps(advice.to_json())}",
        steps=400,
        out=tmp_path_factory.mktemp("markup_run"),
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def open_report(browser, run, width=1_100):
    page, requested_urls, errors = (
        browser.new_page(viewport={"width": width, "height": 800}),
        [],
        [],
    )
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    address = write_report(run.folder).as_uri()
    page.goto(address)
    assert (requested_urls, errors) == ([address], [])
    return page


def test_each_refutation_is_a_step_that_the_hypothesis_mispredicted(traffic):
    hypotheses = list_hypotheses(traffic)
    assert hypotheses[-1].machine == traffic.machine
    refuted = [hypothesis for hypothesis in hypotheses if hypothesis.refutation]
    assert refuted
    for hypothesis in refuted:
        refutation, steps = hypothesis.refutation, len(hypothesis.refutation.labels)
        trace = traffic.traces[refutation.episode]
        assert refutation.labels == trace.labels[:steps]
        assert refutation.observed[0] == trace.rewards[steps - 1]
        assert refutation.predicted[0] == hypothesis.machine.rewards(refutation.labels)[-1]
        assert refutation.predicted != refutation.observed


def test_the_route_walks_from_the_start_through_the_objects():
    task = larl.find_task("office-coffee")
    route = draw_route(larl.train(task, machine=task.truth, steps=4_000), task, task.grid)
    assert (route.steps, route.reward, route.segments[0].points[0]) == (15, 1, (2.5, 7.5))
    assert [dict(route.objects)[segment.points[-1]] for segment in route.segments] == [
        "coffee",
        "office",
    ]
    moves = [move for segment in route.segments for move in pairwise(segment.points)]
    assert all(abs(x - to_x) + abs(y - to_y) == 1 for (x, y), (to_x, to_y) in moves)


def test_text_is_escaped(markup_run):
    html = write_report(markup_run.folder).read_text(encoding="utf-8")
    assert "<script" not in html and "<img" not in html
    assert "&lt;script&gt;" in html and "{{ 7*7 }}" in html


@pytest.mark.browser
@pytest.mark.parametrize("width", [400, 1_100])
def test_the_page_shows_the_whole_run(browser, traffic, width):
    page = open_report(browser, traffic, width)
    assert page.locator("#advice svg").count() == len(traffic.advice) == 2
    assert page.locator("#hypotheses svg").count() == len(list_hypotheses(traffic))
    refutation = page.locator("#advice .episode li").last.inner_text()
    assert refutation == "b, g"
    assert "advice refuted" in page.locator("#curve svg").text_content()
    assert page.locator("#route polyline").first.bounding_box()["width"] > 100
    assert page.locator("#animation img").evaluate("image => image.naturalWidth") > 500
    assert "recording" in page.locator("#calls").inner_text()
    page.locator("#calls summary").first.click()
    assert traffic.settings.task in page.locator("#calls").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.browser
def test_text_stays_text_in_the_browser(browser, markup_run):
    page = open_report(browser, markup_run)
    assert page.title() != "ran"
    assert page.locator("script, img:not(#animation img)").count() == 0
    assert page.locator(".sentence").inner_text() == MARKUP
    assert page.locator(".reply").first.inner_text().startswith(MARKUP)
    assert "<script>" in page.locator("#machine svg").text_content()
