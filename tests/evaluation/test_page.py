import itertools
import json
import shlex

import pytest

from tests.cli.running import beamcli
from tests.evaluation.browser import CHROMIUM, chromium_page

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium")

MARKUP_ID = "<b>id</b>&amp;"
MARKUP = "</script><script>document.title='run'</script> <!-- <img src=x.png>"
COUNT = 2100  # enough to fill compressed blocks


@pytest.fixture(scope="module")
def tab():
    with chromium_page() as page:
        events = []
        page.on("request", lambda request: request.url.startswith("file:") or events.append(request.url))
        page.on("pageerror", events.append)
        page.on("console", events.append)
        yield page
        assert events == []


def show(tab, path, width=1280):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto("about:blank")
    tab.goto(path.as_uri())
    expect(tab.locator("#count")).to_contain_text(" of ")
    expect(tab.locator("#count")).not_to_contain_text("loading")
    return tab


def report_on(folder, *words, **sides):
    """Saves each side as JSON, and gives the page and what `eval` printed."""
    for name, texts in sides.items():
        (folder / f"{name}.json").write_text(json.dumps(texts))
        words += (f"--{name}", folder / f"{name}.json")
    return folder / "report.html", beamcli(
        "eval", *words, "--report", folder / "report.html", "--format", "json"
    )


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    lists = {f"u{n}": [f"café number{n}" + " oh" * (n % 3), f"café number{n} too"] for n in range(COUNT - 1)}
    refs = {key: f"café number{key[1:]}" for key in lists} | {MARKUP_ID: "plain"}
    hyps = [{"id": key, "nbest": texts} for key, texts in (lists | {MARKUP_ID: [MARKUP, "plain"]}).items()]
    return report_on(
        tmp_path_factory.mktemp("page"), "--punctuation", "count", "--tags", "count", refs=refs, hyps=hyps
    )


@pytest.fixture(scope="module")
def decoded(tmp_path_factory, sample):
    """A report with every part. The beam is so narrow that the search for lists finds better texts."""
    folder = tmp_path_factory.mktemp("decoded")
    beamcli("decode", sample / "tune.npz", "-o", folder / "plain.txt")
    ids = [line.split()[0] for line in (folder / "plain.txt").read_text().splitlines()]
    words = [
        "--refs",
        sample / "tune.refs.txt",
        "--lm",
        sample / "lm.arpa",
        "--baseline",
        folder / "plain.txt",
    ]
    words += ["--hotwords", sample / "hotwords.txt", "--max-wer", 1]
    return report_on(folder, *words, groups={id: f"speaker {n % 4}" for n, id in enumerate(ids)})


@pytest.fixture
def page(tab, many):
    return show(tab, many[0])


def test_the_page_shows_and_holds_the_report(page, many):
    report = json.loads(many[1].out)
    del report["by_utterance"]
    assert json.loads(page.locator("#report").text_content()) == report
    expect(page.locator(".tiles b").first).to_have_text(f"{report['wer']:.2%}")
    expect(page.locator("svg circle")).to_have_count(2)


def test_transcripts_and_ids_stay_text(page):
    worst = page.locator("#rows tr").first
    expect(worst.locator(".id")).to_have_text(MARKUP_ID)
    expect(worst.locator("ins")).to_have_text(MARKUP)
    worst.locator("button").click()
    expect(page.locator(".list .words")).to_have_text([f"plain {MARKUP}", "plain"])
    assert page.title().startswith("Evaluation")
    assert page.locator("img").count() == 0


def test_search_finds_an_utterance_of_the_last_block_with_its_list(page):
    page.fill("#search", "CAFÉ number2097")
    expect(page.locator("#rows .id")).to_have_text(["u2097"])
    page.click("#rows button")
    expect(page.locator(".list .words")).to_have_text(["café number2097", "café number2097 too"])
    expect(page.locator(".list ins")).to_have_text(["too"])


def test_sorting_filtering_and_paging(page):
    page.click("[data-sort=id]")
    page.click("[data-sort=id]")
    expect(page.locator("#rows .id").first).to_have_text("u2098")
    page.click("#next")
    expect(page.locator("#rows .id").first).to_have_text("u2048")
    page.select_option("#filter", "mendable")
    expect(page.locator("#count")).to_have_text("1–50 of 700")


def test_a_baseline_is_shown_in_each_row_and_filters_it(tab, tmp_path):
    refs = dict.fromkeys(["u1", "u2", "u3", "u4"], "a b c")
    hyps, baseline = refs | {"u2": "a x y"}, {"u1": "a z c", "u2": "a b c", "u3": "a b c"}
    path, outcome = report_on(tmp_path, refs=refs, hyps=hyps, baseline=baseline)
    show(tab, path).select_option("#filter", "better")
    expect(tab.locator("#rows .words")).to_have_text(["a b c", "a b z c"])
    expect(tab.locator("#rows [data-name=Change]")).to_have_text(["−1"])
    tab.select_option("#filter", "worse")
    expect(tab.locator("#rows .id")).to_have_text(["u2"])
    expect(tab.locator("#rows [data-name=Change]")).to_have_text(["+2"])
    expect(tab.locator("main")).to_contain_text("on the 3 utterances that both have")
    warned = [line.partition("warning: ")[2] for line in outcome.err.splitlines() if "warning: " in line]
    assert tab.locator(".warnings p").all_inner_texts() == warned != []


def test_warnings_from_outside_the_scoring_and_failed_limits_are_shown(tab, sample, tmp_path):
    path, outcome = report_on(tmp_path, "--refs", sample / "refs.txt", "--hotword", "R2D2", "--max-wer", 0)
    shown = show(tab, path).locator(".warnings p").all_inner_texts()
    assert len(shown) == 2 and all(message in outcome.err for message in shown)


def test_lists_stand_in_order_of_score_with_its_terms(tab, decoded):
    show(tab, decoded[0])
    for button in tab.locator("#rows button").all():
        button.click()
    expect(tab.locator(".list")).to_have_count(25)
    tables = tab.locator(".list table").evaluate_all(
        """tables => tables.map(table => [...table.tBodies[0].rows].map(row => Object.fromEntries(
            [...row.querySelectorAll("[data-name]")].map(cell => [cell.dataset.name, +cell.textContent]))))"""
    )
    settings = json.loads(decoded[1].out)["settings"]
    for rows in tables:
        assert [row["Score"] for row in rows] == sorted((row["Score"] for row in rows), reverse=True)
        for row in rows:
            weighed = settings["alpha"] * row["LM"] + settings["beta"] * row["Words"]
            assert row["Score"] == pytest.approx(row["Acoustic"] + weighed + row.get("Bias", 0), abs=0.02)
    expect(tab.locator(".list .tag")).to_have_text(["output"] * 25)


def test_lists_mark_deletions(tab, tmp_path):
    hyps = [{"id": "u1", "nbest": ["one two three", "one three"]}]
    show(tab, report_on(tmp_path, refs={"u1": "one two three"}, hyps=hyps)[0]).click("#rows button")
    expect(tab.locator(".list del")).to_have_text(["two"])


@pytest.mark.parametrize("command", ["eval", "tune"])
def test_the_pages_own_command_gives_the_same_report(tab, sample, tmp_path, monkeypatch, command):
    monkeypatch.chdir(sample)
    (tmp_path / "my words.txt").write_text("the => a\n")
    words = ["tune.npz", "--refs", "tune.refs.txt", "--lm", "lm.arpa", "--beta", -1, "--hotword", "it's hot"]
    words += [
        "--prune",
        "--replace",
        tmp_path / "my words.txt",
        "--normalise",
        "basic",
        "-o",
        tmp_path / {"eval": "out.txt", "tune": "out.toml"}[command],
    ]
    assert beamcli(command, *words, "--report", tmp_path / "a.html").status == 0
    program, *again = shlex.split(show(tab, tmp_path / "a.html").inner_text("#command"))
    monkeypatch.chdir(tmp_path)
    assert (program, beamcli(*again, "--report", "b.html").status) == ("beamcli", 0)
    assert (tmp_path / "b.html").read_text() == (tmp_path / "a.html").read_text()


def widest(tab, selector):
    return tab.locator(selector).evaluate_all(
        "all => Math.max(...all.map(e => e.scrollWidth - e.clientWidth))"
    )


def test_the_layout_fits_a_phone_and_a_desktop(tab, decoded, sample, tmp_path):
    options = [
        "--refs",
        sample / "tune.refs.txt",
        "--lm",
        sample / "lm.arpa",
        "--hotwords",
        sample / "hotwords.txt",
    ]
    beamcli("tune", *options, "-o", tmp_path / "a.toml", "--report", tmp_path / "tune.html")
    for path in decoded[0], tmp_path / "tune.html":
        show(tab, path, 1280).locator("#rows button").first.click()
        assert widest(tab, "html, section, .scroll") == 0
        show(tab, path, 390).locator("#rows button").first.click()
        expect(tab.locator(".list")).to_have_count(1)
        assert widest(tab, "html, #utterances, .words") == 0
        heights = tab.locator("svg > text").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().height)"
        )
        assert min(heights) >= 12


def test_right_to_left_words_stay_apart_and_in_order(tab, tmp_path):
    show(tab, report_on(tmp_path, refs={"u1": "שלום עולם גדול מאוד"}, hyps={"u1": "שלום אולם גדול"})[0])
    boxes = [each.bounding_box() for each in tab.locator("#rows del, #rows ins").all()]
    assert len(boxes) == 3
    assert all(left["x"] + left["width"] + 3 < right["x"] for right, left in itertools.pairwise(boxes))


def test_search_finds_whole_words_as_they_are_normalised_and_marks_them(tab, tmp_path):
    refs = {"u1": "Mr. Lee's cat", "u2": "the category", "u3": "twenty five cats, sir", "u4": "a cat sat"}
    path, _ = report_on(tmp_path, "--normalise", "english", refs=refs, hyps=refs | {"u4": "a cat sad"})
    show(tab, path)
    for query, marks in (
        ("CAT!", ["cat"] * 2),
        ("Mr Lee", ["mister lee"]),
        ("twenty five", ["25"]),
        ("cat sad", ["cat", "sad"]),
    ):
        tab.fill("#search", query)
        expect(tab.locator("#rows mark")).to_have_text(marks)
    tab.fill("#search", "ca")
    expect(tab.locator("#count")).to_have_text("No match")


def test_a_confusion_leads_to_its_utterances_and_back_returns(page):
    link = page.locator(".confusions tr", has_text="oh oh").locator("a").last
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    expect(page.locator("#count")).to_have_text("1–50 of 699")
    expect(page.locator("#rows mark")).to_have_text(["oh oh"] * 50)
    expect(page.locator("#count")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#count")).to_have_text(f"1–50 of {COUNT:,}")
    page.wait_for_function("place => scrollY === place", arg=place)


def test_paging_by_keyboard_keeps_the_focus_and_back_keeps_the_page(page):
    page.select_option("#filter", "mendable")
    page.focus("#next")
    for _ in range(15):
        page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("651–700 of 700")
    expect(page.locator("#next")).to_be_focused()
    expect(page.locator("#next")).to_be_in_viewport()
    page.go_back()
    page.locator("#rows button").first.click()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#count")).to_have_text("601–650 of 700")
    expect(page.locator(".list")).to_have_count(1)


def test_filters_and_advice_fit_the_run(tab, decoded, tmp_path):
    filters = show(tab, decoded[0]).locator("#filter option").all_inner_texts()
    assert {"Search errors", "Reranking could mend", "Worse than the baseline"} < set(filters)
    expect(tab.locator(".advice")).not_to_contain_text("--hotwords")
    tab.locator(".groups a").first.click()
    expect(tab.locator("#rows .speaker").last).to_have_text(tab.locator(".groups a").first.inner_text())
    show(tab, report_on(tmp_path, refs={"u1": "a b"}, hyps={"u1": "a c"})[0])
    expect(tab.locator("#filter option")).to_have_text(["All", "With errors"])
