"""Chromium and Firefox, headless, with everything that they would fetch by themselves switched off."""

import shutil

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--mute-audio",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "media.navigator.permission.disabled": True,
    "media.navigator.streams.fake": True,
    "media.volume_scale": "0.0",
}


def start_chromium():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def start_firefox():
    driver, program = shutil.which("geckodriver"), shutil.which("firefox-esr") or shutil.which("firefox")
    if not (driver and program):
        pytest.skip("needs Firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


class Page:
    """What a test does with a browser. It waits for the page, which draws some things late."""

    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def until(self, condition):
        missing = [StaleElementReferenceException, IndexError]
        return WebDriverWait(self.driver, 60, 0.03, missing).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def says(self, selector, text):
        return self.until(lambda: any(text in each for each in self.texts(selector)))

    def click(self, selector):
        def attempt():
            node = self.all(selector)[0]
            self.run("arguments[0].scrollIntoView({block: 'center'})", node)
            node.click()
            return True

        self.until(attempt)

    def choose(self, selector, value):
        self.click(f"{selector} option[value='{value}']")

    def hears(self, selector):
        """Presses a button, and returns the time in the audio element from which the sound has moved on."""
        speaker = self.one("audio")
        self.run("const [a] = arguments; a.from = NaN; a.onplaying = () => (a.from = a.currentTime)", speaker)
        self.click(selector)
        moved = "const [a] = arguments; return a.currentTime > a.from && [a.from]"
        return self.until(lambda: self.run(moved, speaker))[0]
