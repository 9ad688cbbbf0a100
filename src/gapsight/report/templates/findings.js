// The lists of findings: filters, order and marks, all kept in the address after its "#".
// Without this script, each list shows whole and in its first order.
const PAGE = 20;
const MARKS = { accept: "--gaps", invalid: "--invalid-gaps" };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const highest = (key) => (a, b) => (b.dataset[key] ?? -Infinity) - (a.dataset[key] ?? -Infinity);
const nameOf = (finding) => finding.querySelector("b").textContent;
const ORDERS = {
  "": () => 0,
  worst: (a, b) => a.dataset.rank - b.dataset.rank,
  fall: highest("fall"),
  draws: highest("draws"),
  class: (a, b) => byName(a.dataset.class ?? "", b.dataset.class ?? ""),
  name: (a, b) => byName(nameOf(a), nameOf(b)),
};

const everyFinding = new Map(all(".findings > *").map((one) => [one.dataset.id, one]));
const cardOf = (finding) => finding.querySelector(":scope > details");
const openIds = () => [...everyFinding].filter(([, one]) => cardOf(one)?.open).map(([id]) => id);
const openAtFirst = openIds().join(".");
const marks = new Map();
const bar = document.querySelector(".marked-gaps");
let place = "";

class List {
  constructor(element) {
    this.element = element;
    this.key = element.closest("section").id;
    this.form = element.querySelector("form");
    this.holder = element.querySelector(".findings");
    this.findings = [...this.holder.children];
    this.texts = new Map(this.findings.map((one) => [one, one.querySelector(".line").textContent.toLowerCase()]));
    this.length = PAGE;
    for (const select of all("select[data-choices]", this.form)) this.offer(select);
    this.form.hidden = !("wanted" in this.form.dataset);
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", ({ target }) => {
      // A word is one step, however many keys it takes.
      this.changed(target !== this.typedIn);
      this.typedIn = target.type === "search" ? target : null;
    });
    this.on(".clear", () => (this.form.reset(), this.changed(true)));
    this.on(".show-more", () => ((this.length += 5 * PAGE), this.apply(), remember()));
    this.on(".accept-all", () => mark(this.acceptable(), "accept"));
  }

  on(selector, act) {
    this.element.querySelector(selector).addEventListener("click", act);
  }

  offer(select) {
    const values = new Set(this.findings.map((one) => one.dataset[select.name]).filter(Boolean));
    select.append(...[...values].sort(byName).map((value) => new Option(value, value)));
    select.closest("label").hidden = values.size === 0;
  }

  changed(isStep) {
    this.length = PAGE;
    place = this.element.id;
    this.apply();
    remember(isStep);
  }

  read(state) {
    this.typedIn = null;
    for (const field of all("[name]", this.form)) {
      const values = state.getAll(`${this.key}.${field.name}`);
      if (field.type === "checkbox") field.checked = values.includes(field.value);
      else field.value = values[0] ?? "";
      if (field.selectedIndex < 0) field.value = "";
    }
    this.length = Number(state.get(`${this.key}.length`)) || PAGE;
    this.apply();
  }

  write(state) {
    for (const [name, value] of new FormData(this.form)) if (value) state.append(`${this.key}.${name}`, value);
    if (this.length !== PAGE) state.set(`${this.key}.length`, this.length);
  }

  acceptable() {
    return this.matching.filter((one) => one.querySelector("[data-mark=accept]"));
  }

  apply() {
    const chosen = new FormData(this.form);
    const words = chosen.get("text").toLowerCase().split(/\s+/).filter(Boolean);
    const outcomes = chosen.getAll("outcome");
    const tests = {
      text: (one) => words.every((word) => this.texts.get(one).includes(word)),
      outcome: (one) => !outcomes.length || outcomes.includes(one.dataset.outcome),
      class: (one) => !chosen.get("class") || one.dataset.class === chosen.get("class"),
      answer: (one) => !chosen.get("answer") || one.dataset.answer === chosen.get("answer"),
    };
    const passing = (but) => this.findings.filter((one) => Object.keys(tests).every((name) => name === but || tests[name](one)));

    // Each choice says how many findings it would give beside the other filters.
    for (const name of ["class", "answer", "outcome"]) {
      const counts = new Map();
      for (const one of passing(name)) counts.set(one.dataset[name], (counts.get(one.dataset[name]) ?? 0) + 1);
      const count = ({ value }) => (counts.get(value) ?? 0).toLocaleString("en");
      for (const option of all(`[name=${name}] option:not([value=""])`, this.form)) option.textContent = `${option.value} (${count(option)})`;
      for (const box of all(`input[name=${name}]`, this.form)) box.parentElement.querySelector("small").textContent = count(box);
    }

    this.matching = passing().sort(ORDERS[chosen.get("sort")]);
    const places = new Map(this.matching.map((one, at) => [one, at]));
    for (const one of this.findings) {
      one.hidden = !places.has(one);
      one.classList.toggle("later", places.get(one) >= this.length);
    }
    const now = all(":scope > :not([hidden])", this.holder);
    if (now.some((one, at) => one !== this.matching[at])) this.holder.append(...this.matching);
    this.matching.slice(0, this.length).forEach(addThumbnails);
    this.tell(chosen);
  }

  tell(chosen) {
    const part = (selector) => this.element.querySelector(selector);
    const [shown, total] = [this.matching, this.findings].map((some) => some.length.toLocaleString("en"));
    const filters = [...chosen].filter(([name, value]) => value && name !== "sort");
    const named = filters.map(([name, value]) => `${name}: ${name === "outcome" ? value.replaceAll("_", " ") : value}`);
    part("output").textContent = filters.length ? `${shown} of the ${total} on this page (${named.join(", ")})` : "";
    part(".clear").hidden = !filters.length;
    const acceptable = this.acceptable().length;
    part(".accept-all").hidden = acceptable < 2;
    part(".accept-all").textContent = `Mark these ${acceptable.toLocaleString("en")} gaps to accept`;
    const rest = this.matching.length - this.length;
    part(".show-more").hidden = rest <= 0;
    part(".show-more").textContent = `Show more (${rest.toLocaleString("en")} to go)`;
  }
}

// Copies of the card's own pictures, so that the file holds them once.
function addThumbnails(finding) {
  const pictures = all("[data-sides] img", finding);
  if (!pictures.length || finding.querySelector(".glance")) return;
  const inOrder = ["Original", "Worst image"].flatMap((title) => pictures.filter((one) => one.alt === title));
  const glance = made("span", { className: "glance" });
  glance.append(...inOrder.map(({ src, className }) => made("img", { src, className, alt: "" })));
  finding.querySelector("summary").prepend(glance);
}

function mark(findings, as) {
  for (const { dataset } of findings) as ? marks.set(dataset.id, as) : marks.delete(dataset.id);
  showMarks();
  remember();
}

const idsMarked = (as) => [...marks].filter(([, own]) => own === as).map(([id]) => id);

function showMarks() {
  for (const button of all("[data-mark]")) {
    button.setAttribute("aria-pressed", marks.get(button.closest("[data-id]").dataset.id) === button.dataset.mark);
  }
  if (!bar) return;
  const words = [bar.dataset.command];
  for (const [as, option] of Object.entries(MARKS)) if (idsMarked(as).length) words.push(option, idsMarked(as).join(","));
  const note = bar.querySelector("input").value.trim();
  if (note) words.push("--note", `'${note.replaceAll("'", `'\\''`)}'`);
  const counts = [[idsMarked("accept").length, "to accept"], [idsMarked("invalid").length, "invalid"]];
  bar.querySelector("b").textContent = `Marked: ${counts.filter(([count]) => count).map((one) => one.join(" ")).join(", ")}`;
  bar.querySelector("pre").textContent = words.join(" ");
  bar.hidden = marks.size === 0;
}

// A step is what Back undoes: a choice of a filter, or a jump.
function remember(isStep = false) {
  const state = new URLSearchParams();
  for (const list of lists) list.write(state);
  const open = openIds().join(".");
  if (open !== openAtFirst) state.set("open", open);
  for (const as of Object.keys(MARKS)) if (idsMarked(as).length) state.set(as, idsMarked(as).join("."));
  if (marks.size && bar.querySelector("input").value) state.set("note", bar.querySelector("input").value);
  const address = new URL(location);
  address.hash = [place, `${state}`].filter(Boolean).join("&");
  history[isStep && address.href !== location.href ? "pushState" : "replaceState"]("visited", "", address);
}

function recall(withMarks) {
  const state = new URLSearchParams(location.hash.slice(1));
  place = [...state.keys()].find((key) => !state.get(key) && document.getElementById(key)) ?? "";
  for (const list of lists) list.read(state);
  const open = new Set((state.get("open") ?? openAtFirst).split("."));
  for (const [id, one] of everyFinding) if (cardOf(one)) cardOf(one).open = open.has(id);
  if (withMarks && bar) {
    marks.clear();
    for (const as of Object.keys(MARKS)) {
      const ids = state.get(as)?.split(".") ?? [];
      for (const id of ids) if (everyFinding.get(id)?.querySelector(`[data-mark=${as}]`)) marks.set(id, as);
    }
    bar.querySelector("input").value = state.get("note") ?? "";
  }
  showMarks();
  // The browser itself goes back to where a visited address was scrolled.
  if (!history.state) document.getElementById(place)?.scrollIntoView();
  remember();
}

function follow(link) {
  const target = document.getElementById(link.hash.slice(1));
  const list = lists.find((one) => one.element === target);
  if (list && link.dataset.filter) {
    list.form.reset();
    const fields = all(`[name=${link.dataset.filter}]`, list.form);
    for (const field of fields) {
      if (field.type === "checkbox") field.checked = field.value === link.dataset.value;
      else field.value = link.dataset.value;
      if (field.selectedIndex < 0) field.value = "";
    }
    list.changed(true);
  } else {
    place = target.id;
    remember(true);
  }
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

const lists = all(".list").map((element) => new List(element));
if (lists.length) {
  document.addEventListener("click", (event) => {
    const { target } = event;
    const link = target.closest("a[href^='#']") ?? target.closest("tr")?.querySelector("a[data-filter]");
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      follow(link);
    } else if (target.matches("[data-mark]")) {
      const finding = target.closest("[data-id]");
      mark([finding], marks.get(finding.dataset.id) === target.dataset.mark ? null : target.dataset.mark);
    } else if (target.matches(".unmark")) {
      mark(everyFinding.values(), null);
    } else if (target.closest(".findings summary")) {
      setTimeout(remember); // By then the card has opened or closed.
    }
  });
  bar?.addEventListener("input", () => (showMarks(), remember()));
  // Marks are the reader's work, so Back leaves them. An address that was pasted in brings its own.
  addEventListener("popstate", ({ state }) => recall(!state));
  recall(true);
}
