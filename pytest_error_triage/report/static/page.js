// Search, filters, folding, links and copying. The page can be read without any of them.

document.documentElement.classList.add("scripted");

/** How many causes, and tests of each, are shown at first, unless there are few tests in all. */
const FIRST = { causes: 30, tests: 5 };
const FEW = 25;
const MORE = 100;
/** A long page is shown while it loads. What the user asks for meanwhile waits for this. */
const loaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** What a click on a button with `data-do` does. */
const actions = {
  async copy(button) {
    const code = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => button.replaceChildren("Copy"), 1500);
  },
  more(button) {
    const list = button.previousElementSibling;
    const next = list.querySelector(":scope > .folded:not([hidden])");
    list.dataset.more = Number(list.dataset.more ?? 0) + MORE;
    arrange();
    next?.querySelector("summary")?.focus({ preventScroll: true });
  },
  clear() {
    byId("filters").reset();
    arrange();
    byId("filters").elements.words.focus();
  },
};

/** Offer, in each filter, the values that the page holds. A filter with no choice is hidden. */
function offerFilters() {
  const form = byId("filters");
  for (const select of all("select", form)) {
    const holders = all(`#list [data-${select.name}]`);
    const values = new Set(holders.flatMap((holder) => holder.dataset[select.name].split(" ")));
    const hasChoice = values.size > 1;
    values.add(select.value).delete("");
    const options = [...values].sort().map((v) => new Option(v, v, false, v === select.value));
    select.replaceChildren(select.options[0], ...options);
    select.hidden = !hasChoice && !select.value;
  }
  const onlyNew = form.elements.new;
  onlyNew.parentElement.hidden = !onlyNew.checked && !document.querySelector("[data-new]");
}

function setHidden(element, hidden) {
  if (element.hidden !== hidden) element.hidden = hidden;
}

/** Fold away all but the first of a list's `items`, and label the button that follows it. */
function fold(list, items, first, noun) {
  const limit = first + Number(list.dataset.more ?? 0);
  for (const [index, item] of items.entries()) {
    item.classList.toggle("folded", index >= limit && !item.hasAttribute("data-linked"));
  }
  const left = items.length - limit;
  const button = list.nextElementSibling;
  setHidden(button, left <= 0);
  if (left > MORE) button.textContent = `Show ${MORE} more of ${counted(left, noun)}`;
  else if (left > 0) button.textContent = `Show ${counted(left, `more ${noun}`)}`;
}

/** Show what the search and the filters ask for. */
function arrange() {
  const fields = byId("filters").elements;
  const [category, status, owner] = [fields.category, fields.status, fields.owners].map(
    (select) => select.value,
  );
  const onlyNew = fields.new.checked;
  const words = fields.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const missingFrom = (element, wanted) => {
    const text = wanted.length ? element.textContent.toLowerCase() : "";
    return wanted.filter((word) => !text.includes(word));
  };
  const causes = all(".cause");
  const matching = new Map();
  for (const cause of causes) {
    const wanted =
      (!owner || cause.dataset.owners?.split(" ").includes(owner)) &&
      (!onlyNew || "new" in cause.dataset);
    // The command names one of the cause's tests, and must not make the others match.
    const headings = words.length ? all(".answer > h2, .answer > .facts, .suspect", cause) : [];
    const left = headings.reduce((rest, heading) => missingFrom(heading, rest), words);
    const list = cause.querySelector(".tests");
    const cards = [...list.children];
    for (const card of cards) {
      const matches =
        wanted &&
        (!category || card.dataset.category === category) &&
        (!status || card.dataset.status === status) &&
        !missingFrom(card.firstElementChild, left).length;
      setHidden(card, !matches);
    }
    const shown = cards.filter((card) => !card.hidden);
    matching.set(list, shown);
    setHidden(cause, !shown.length);
  }
  const few = [...matching.values()].flat().length <= FEW;
  for (const [list, cards] of matching) fold(list, cards, few ? FEW : FIRST.tests, "test");
  fold(byId("causes"), all("#causes > .cause:not([hidden])"), FIRST.causes, "cause");
  setHidden(byId("no-match"), !causes.length || causes.some((cause) => !cause.hidden));
  for (const link of all("#index a")) setHidden(link, byId(link.hash.slice(1))?.hidden ?? true);
  for (const row of all("#flaky tbody tr")) setHidden(row, missingFrom(row, words).length > 0);
}

/** Show the view, and open the card or the cause, that the address names. */
function followLink() {
  const flaky = location.hash === "#flaky";
  document.documentElement.dataset.view = flaky ? "flaky" : "failures";
  for (const link of all(".toolbar nav a")) {
    link.ariaCurrent = (link.hash === "#flaky") === flaky ? "page" : null;
  }
  const target = byId(location.hash.slice(1));
  if (!target?.matches("article, .cause")) return;
  if (target.closest("[hidden]")) byId("filters").reset();
  for (const part of [target, target.closest(".cause")]) part.dataset.linked = "";
  arrange();
  if (target.matches("article")) target.firstElementChild.open = true;
  target.scrollIntoView();
}

function moveFocus(step) {
  const rows = all(".cause:not([hidden], .folded) article:not([hidden], .folded) > * > summary");
  const current = document.activeElement.closest("article")?.querySelector("summary");
  rows[Math.max(0, rows.indexOf(current) + step)]?.focus();
}

const keys = {
  "/": () => byId("filters").elements.words.focus(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
};

addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  // The second click of a double click may land on a button that has just moved there.
  if (button && event.detail < 2) loaded.then(() => actions[button.dataset.do](button));
});
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
});
addEventListener("input", () => loaded.then(arrange));
addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => loaded.then(followLink));
loaded.then(() => {
  offerFilters();
  arrange();
  followLink();
});
