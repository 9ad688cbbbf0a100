"""Make the manual's picture of a gap's card from the demo's report. It needs Chromium.

gapsight demo && python docs/scripts/card_picture.py gapsight-demo
"""

import base64
import io
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "images" / "card.png"
WIDTH = 1100

# Not every machine has a font for the watermark's letters.
FONT = base64.b64encode((files("gapsight.changes") / "fonts/cjk.otf").read_bytes()).decode()
STYLE = f"""
@font-face {{ font-family: cjk; src: url(data:font/otf;base64,{FONT});
  unicode-range: U+4E00-9FFF; }}
body {{ font-family: cjk, system-ui; }}
code {{ font-family: cjk, monospace; }}
.finding .tests ~ * {{ display: none; }}
"""


def main(folder):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1000}, bypass_csp=True)
        page.set_default_timeout(0)
        page.goto((Path(folder) / "report.html").absolute().as_uri())
        page.add_style_tag(content=STYLE)
        page.evaluate("document.fonts.load('1em cjk', '捷')")
        card = page.locator(".finding").first
        card.locator(".slider input").fill("30")
        card.locator(".slider input").blur()
        shot = card.screenshot()
    Image.open(io.BytesIO(shot)).convert("RGB").save(PICTURE, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
