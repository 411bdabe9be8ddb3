"""The whole path in Firefox. `make test-web-slow` installs it."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from web.serving import unpack_and_repeat

PATIENCE_SECONDS = 90
# Firefox asks nothing of any other computer.
SWITCHED_OFF = """
app.normandy.enabled app.update.auto browser.newtabpage.enabled browser.region.update.enabled
browser.safebrowsing.downloads.enabled browser.safebrowsing.malware.enabled
browser.safebrowsing.phishing.enabled browser.search.update datareporting.healthreport.uploadEnabled
datareporting.policy.dataSubmissionEnabled datareporting.usage.uploadEnabled dom.push.connection.enabled
extensions.getAddons.cache.enabled extensions.systemAddon.update.enabled extensions.update.enabled
media.gmp-manager.updateEnabled network.captive-portal-service.enabled network.connectivity-service.enabled
network.prefetch-next toolkit.telemetry.enabled toolkit.telemetry.unified
"""
PREFERENCES = dict.fromkeys(SWITCHED_OFF.split(), False) | {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


@pytest.fixture
def firefox(tmp_path):
    program, driver = shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("Firefox and geckodriver are not both on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(program)
    options.add_argument("-headless")
    for name, value in (PREFERENCES | {"browser.download.dir": str(tmp_path)}).items():
        options.set_preference(name, value)
    # With the driver's path, selenium downloads nothing.
    settings = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "LD_LIBRARY_PATH": str(Path(program).parents[1] / "lib")}
    service = webdriver.FirefoxService(driver, env=os.environ | settings)
    with webdriver.Firefox(options, service) as browser:
        browser.set_window_size(1280, 1000)
        browser.implicitly_wait(PATIENCE_SECONDS)
        yield browser


def test_a_matrix_a_corrected_file_a_dragged_cutoff_and_the_download(firefox, server, simulated, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_for(condition):
        WebDriverWait(firefox, PATIENCE_SECONDS).until(lambda _: condition())

    def run(button):
        before = firefox.current_url
        find(button).click()
        wait_for(lambda: firefox.current_url != before)
        find("body[data-drawn] output:not(:empty)")

    firefox.get(server.address)
    # Firefox's driver can choose files, but no folder.
    find("#counts-files").send_keys("\n".join(map(str, simulated.glob("outs/filtered_feature_bc_matrix/*"))))
    find("[aria-label='Sample of HTO_1']").send_keys("donor A")
    cells = tmp_path / "cells.txt"
    cells.write_text("\n")
    find("#cells-files").send_keys(str(cells))
    assert "cells.txt" in find("#cells-state .error").text
    cells.write_text(
        "\n".join(line.split(",")[0] for line in (simulated / "truth.csv").read_text().split()[:501])
    )
    find("#cells-files").send_keys(str(cells))
    find("#cells-state:not(:has(.error))")
    firefox.refresh()
    run("#run")
    assert "500 cells" in find("header").text

    find("a[href='#cutoffs']").click()
    field = find(".cutoff-control input")
    fitted = int(field.get_property("value"))
    line = firefox.find_elements(By.CSS_SELECTOR, "#tag-0 .scatterlayer .js-line")[-1]  # under the knob
    ActionChains(firefox).move_to_element(line).click_and_hold().move_by_offset(30, 0).release().perform()
    dragged = int(field.get_property("value"))
    find(".slider").send_keys(Keys.ARROW_RIGHT)
    moved = int(field.get_property("value"))
    assert fitted < dragged < moved
    run("#rerun")

    find("#download").click()
    wait_for(lambda: (tmp_path / "pool.zip").exists() and not any(tmp_path.glob("*.part")))
    unpack_and_repeat((tmp_path / "pool.zip").read_bytes(), tmp_path / "unpacked")
    assert (tmp_path / "unpacked/cutoffs.csv").read_text() == f"tag,count\nHTO_1,{moved}\n"
    assert (tmp_path / "unpacked/results/pool.barcodes/donor_A.txt").is_file()
