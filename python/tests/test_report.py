"""The report in a real Chromium, which must be on the PATH."""

import csv
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import make_jets
from playwright.sync_api import expect, sync_playwright
from sklearn.linear_model import LogisticRegression

import unsee

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "these tests need Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It fails the test on any error, dialog or request."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 900}), []
    page = context.new_page()
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    context.close()
    assert [fault for fault in faults if not str(fault).startswith("data:")] == []


def show(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready", state="attached")


def download(page, button, path):
    with page.expect_download() as started:
        page.click(button)
    started.value.save_as(path)
    return list(csv.reader(path.read_text().splitlines()))


def run(command, folder):
    name, *words = shlex.split(command)
    subprocess.run([Path(sys.executable).with_name(name), *words], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("report"), make_jets(1500).reset_index(drop=True)
    table["kind"] = table.kind.map({"light": "=1+1", "heavy": SCRIPT})
    table["it's, $(odd)"] = table.a - 2 * table.mass
    table.loc[7, "b"] = 30
    table.rename(columns={"b": SCRIPT}).to_parquet(folder / "jets.parquet")
    run("unsee discover jets.parquet --features a,<script>* --known mass,kind --steps 300 -o out", folder)
    return folder


def test_candidates_show_their_drivers_as_text_and_sort(page, folder):
    show(page, folder / "out/report.html")
    expect(page.locator("#portrait h3")).to_have_text(str(2**63 + 8))
    expect(page.locator("#portrait th.driver").first).to_have_text(SCRIPT)
    assert page.locator("#portrait tr").count() == 12
    page.click("#list th:has-text('objid')")
    ids = [int(text) for text in page.locator("#list td:nth-child(3)").all_inner_texts()]
    assert len(set(ids)) == 100 and ids == sorted(ids)
    page.select_option("#colour", "kind")
    assert {"=1+1", SCRIPT} <= set(page.locator("#legend > span").all_inner_texts())


def test_a_selection_exports_exact_ids(page, folder, tmp_path):
    show(page, folder / "out/report.html")
    area = page.locator("#map-after .u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + box["height"] - 1, steps=4)
    page.mouse.up()
    header, *lines = download(page, "#export-selection", tmp_path / "selection.csv")
    assert header == ["objid", "row"] and 20 < len(lines) < 1480
    assert all(int(own) == 2**63 + 1 + int(row) for own, row in lines)
    # One side of a direction is one side of some plane through the residuals.
    residuals = pd.read_parquet(folder / "out/residuals.parquet").filter(like="residual").drop(7)
    chosen = residuals.index.isin([int(row) for _, row in lines])
    assert LogisticRegression(C=1e4).fit(residuals, chosen).score(residuals, chosen) > 0.98
    area.click(position={"x": 5, "y": 5})
    expect(page.locator("#export-selection")).to_be_disabled()


def test_labels_survive_a_reload_and_the_pages_own_commands(page, folder):
    show(page, folder / "out/report.html")
    for key in "ynyku":
        page.keyboard.press(key)
    show(page, folder / "out/report.html")
    expect(page.locator("#tally")).to_have_text("1 interesting, 1 ordinary")
    assert download(page, "#save-labels", folder / "labels.csv")[1] == [str(2**63 + 8), "7", "interesting"]
    rerank, removal = (page.locator(f"#{part} .command").first.inner_text() for part in ("candidates", "unused"))

    run(rerank, folder)
    ranked = pd.read_parquet(folder / "ranked.parquet")
    assert ranked["rank"][7] == 1 and ranked.label.value_counts().to_dict() == {"interesting": 1, "ordinary": 1}
    page.evaluate("localStorage.clear()")
    show(page, folder / "next.html")
    expect(page.locator("#tally")).to_have_text("1 interesting, 1 ordinary")
    expect(page.locator("#portrait h3")).to_have_text(str(ranked.objid[ranked["rank"] == 2].item()))

    run(removal.replace("-o out", "-o again"), folder)
    show(page, folder / "again/report.html")
    expect(page.locator(".overview")).to_contain_text("it's, $(odd):")
    expect(page.locator("#tally")).to_have_text("1 interesting, 1 ordinary")


def test_ids_that_look_like_formulas_stay_text_and_come_back(page, tmp_path):
    table = make_jets(300).drop(columns="objid").assign(**{"=1+1": [f'=A{row},"x"' for row in range(300)]})
    found = unsee.discover(table, "mass", id="=1+1", steps=20, output=tmp_path)
    show(page, tmp_path / "report.html")
    page.keyboard.press("y")
    first = found.summary["candidates"][0]
    assert download(page, "#save-labels", tmp_path / "labels.csv")[1][0] == "'" + first["id"]
    for labels in (tmp_path / "labels.csv", {first["id"]: True}):
        ranked = found.rerank(labels)
        assert ranked.label.iloc[first["row"]] == "interesting" and ranked.index.equals(table.index)
    page.evaluate("localStorage.clear()")
    show(page, tmp_path / "report.html")
    page.set_input_files("#labels-file", tmp_path / "labels.csv")
    expect(page.locator("#list .mark").first).to_have_text("★")


@pytest.mark.parametrize("side", [16, 48])
def test_images_get_a_gallery_that_fits_a_phone(page, tmp_path, side):
    rng = np.random.default_rng(0)
    kind = np.arange(60) % 2
    images = (80 * kind[:, None, None, None] + rng.uniform(0, 100, (60, side, side, 3))).astype(np.uint8)
    unsee.discover({"image": images, "kind": kind}, "kind", steps=8, output=tmp_path)
    page.set_viewport_size({"width": 390, "height": 800})
    show(page, tmp_path / "report.html")
    assert page.locator("#portrait img").count() == 12 and page.locator(".strip img").count() == 30
    assert page.evaluate(f"[...document.images].every((image) => image.naturalWidth === {side})")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_labels_follow_their_table_and_no_other(page, tmp_path):
    def tally(table, known="mass"):
        unsee.discover(table, known, steps=5, output=tmp_path)
        show(page, tmp_path / "report.html")
        return page.locator("#tally").inner_text()

    tally(make_jets(100))
    page.keyboard.press("y")
    assert tally(make_jets(100, seed=1)) == "0 interesting, 0 ordinary"
    assert tally(make_jets(100)[3:].assign(new=np.arange(97) / 7), ["new", "mass"]) == "1 interesting, 0 ordinary"
    (tmp_path / "rows.csv").write_text("Row;Label\n" + "".join(f"{row};no\n" for row in range(97)) + "5;\n")
    page.set_input_files("#labels-file", tmp_path / "rows.csv")
    expect(page.locator("#list .mark", has_text="–")).to_have_count(97)
