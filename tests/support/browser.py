"""What a reader would notice on a page, found out in a browser."""

import shlex

from typer.testing import CliRunner

from gapsight.cli import app

# A word or number lies on two lines. Longer ones, such as paths, have to break somewhere.
_SPLIT_WORDS = """() => {
  const split = [], range = new Range();
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.parentElement.closest("pre, script, option")) continue;
    for (const word of node.data.matchAll(/[A-Za-z0-9.,%]+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const tops = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
      if (tops.size > 1 && word[0].length <= 14) split.push(word[0]);
    }
  }
  return split;
}"""

# Text that reaches past the page, or out of its cell into the next, where nothing scrolls.
_SPILLED = """() => [...document.querySelectorAll("body *")].filter((one) => {
  if (!one.checkVisibility() || one.closest("svg")) return false;
  const scroller = one.parentElement.closest(".scrolls");
  if (scroller && getComputedStyle(scroller).overflowX === "auto") return false;
  const overfull = one.matches("td, th, dd, dt") && one.scrollWidth > one.clientWidth + 1;
  return overfull || one.getBoundingClientRect().right > document.documentElement.clientWidth + 1;
}).map((one) => one.outerHTML.slice(0, 120))"""

_UNSEEN_PICTURES = """() => [...document.querySelectorAll("figure img")]
  .filter((one) => !one.checkVisibility() || getComputedStyle(one).clipPath !== "none"
    || one.getBoundingClientRect().width < 20)
  .map((one) => one.alt)"""

_DEAD_LINKS = """() => [...document.links].map((link) => link.getAttribute("href"))
  .filter((href) => !href.startsWith("#") || !document.getElementById(href.slice(1)))"""

A4_WIDTH = 703
"""In CSS pixels, between margins of 12 mm."""


def open_all(page):
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")


def misfits(page):
    return page.evaluate(_SPLIT_WORDS) + page.evaluate(_SPILLED)


def unseen_pictures(page):
    return page.evaluate(_UNSEEN_PICTURES)


def dead_links(page):
    return page.evaluate(_DEAD_LINKS)


def commands_on(page):
    """Each line to copy, and each piece of code in a sentence that is more than a name."""
    lines = page.locator("main pre").all_text_contents()
    inline = page.locator("code").all_text_contents()
    lines += [one for one in inline if one.startswith("gapsight ") and one.count(" ") > 1]
    return list(dict.fromkeys(lines))


def as_copied(command):
    program, *words = shlex.split(command)
    assert program == "gapsight"
    return CliRunner().invoke(app, words, catch_exceptions=False)
