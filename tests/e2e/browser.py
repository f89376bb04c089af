"""Headless Chromium, as the tests of the page use it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as Driver
from selenium.webdriver.common.by import By

from harness import wait_for
from serving import TOKEN


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     "disable-dev-shm-usage"] + (["no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(f"--{flag}")
        options.accept_insecure_certs = True  # for the tests' own TLS proxy
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(service=Driver(shutil.which("chromedriver")), options=options)

    def texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())",
            selector)

    def facts(self, selector):
        """The terms and their descriptions in the lists below `selector`."""
        return dict(zip(self.texts(f"{selector} dt"), self.texts(f"{selector} dd")))

    def wait_for(self, selector, words=""):
        wait_for(lambda: any(words in text for text in self.texts(selector)),
                 f"`{words}` in {selector}")

    def press(self, text):
        self.find_element(
            By.XPATH, f"(//a|//button|//summary)[normalize-space()='{text}']").click()

    def type(self, selector, text):
        self.find_element(By.CSS_SELECTOR, selector).send_keys(text)

    def sign_in(self, service, url=None):
        self.get(url or service.url)
        self.press("Sign in")
        self.wait_for("h1", "Sign in")
        self.type("[name=name]", "ada")
        self.type("[name=token]", TOKEN + "\n")
        self.wait_for("header", "ada (web)")

    def resize(self, width):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                             {"width": width, "height": 900, "deviceScaleFactor": 1,
                              "mobile": False})
