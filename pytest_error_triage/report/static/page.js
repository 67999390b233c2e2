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

/** The cards that stay on show whatever becomes of them, until the filters change after that. */
const kept = new Set();
/** Where `j` and `k` go on from. Unlike the focus, a range outlasts a click and a removal. */
const place = new Range();
/** The text of a card or of a cause's answer, as the search reads it. */
const searchTexts = new WeakMap();
/** pytest writes the parameter "Söhne" as "S\xf6hne". */
const ESCAPE = /\\(?:x[\da-f]{2}|u[\da-f]{4}|U00(?:0[\da-f]|10)[\da-f]{4})/g;
/** A shorter word would match some card's id by chance. */
const SHORTEST_ID = 6;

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
    filtersChanged();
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
function fold(list, items, first, noun, exempt) {
  const limit = first + Number(list.dataset.more ?? 0);
  let left = 0;
  for (const [index, item] of items.entries()) {
    const folded = index >= limit && !exempt.has(item);
    item.classList.toggle("folded", folded);
    if (folded) left += 1;
  }
  const button = list.nextElementSibling;
  setHidden(button, left <= 0);
  if (left > MORE) button.textContent = `Show ${MORE} more of ${counted(left, noun)}`;
  else if (left > 0) button.textContent = `Show ${counted(left, `more ${noun}`)}`;
}

const comparable = (text) => text.toLowerCase().normalize();

function searchText(element) {
  if (!searchTexts.has(element)) {
    // What the live page has fetched is left out, or opening a card would change the results.
    const parts = all(".searched:not(.fetched *)", element);
    const text = parts.map((part) => part.textContent).join("\n");
    const unescaped = text.replace(ESCAPE, (code) =>
      String.fromCodePoint(Number.parseInt(code.slice(2), 16)),
    );
    searchTexts.set(element, comparable(unescaped === text ? text : `${text}\n${unescaped}`));
  }
  return searchTexts.get(element);
}

/** List the words that a card, or a cause's answer, does not have. */
function missingFrom(element, words) {
  const isId = (word) => word.length >= SHORTEST_ID && element.dataset.card?.startsWith(word);
  return words.filter((word) => !searchText(element).includes(word) && !isId(word));
}

/** Show what the search and the filters ask for. */
function arrange() {
  const asked = new FormData(byId("filters"));
  const words = comparable(asked.get("words")).split(/\s+/).filter(Boolean);
  arrangeCauses(asked, words);
  const flaky = all("#flaky article");
  for (const card of flaky) setHidden(card, missingFrom(card, words).length > 0);
  const noneShown = flaky.every((card) => card.hidden);
  setHidden(byId("flaky-tests"), noneShown);
  setHidden(byId("no-flaky"), flaky.length > 0);
  setHidden(byId("no-flaky-match"), !flaky.length || !noneShown);
}

function arrangeCauses(asked, words) {
  const [category, status, owner] = ["category", "status", "owners"].map((name) => asked.get(name));
  const causes = all(".cause");
  const matching = new Map();
  for (const cause of causes) {
    const wanted =
      (!owner || cause.dataset.owners?.split(" ").includes(owner)) &&
      (!asked.has("new") || "new" in cause.dataset);
    const left = missingFrom(cause.firstElementChild, words);
    const list = cause.querySelector(".tests");
    const cards = [...list.children];
    for (const card of cards) {
      const matches =
        wanted &&
        (!category || card.dataset.category === category) &&
        (!status || card.dataset.status === status) &&
        !missingFrom(card, left).length;
      setHidden(card, !matches && !kept.has(card));
    }
    const shown = cards.filter((card) => !card.hidden);
    matching.set(list, shown);
    setHidden(cause, !shown.length);
  }
  const inUse = [...kept, ...all("[data-linked]")];
  const exempt = new Set(inUse.flatMap((element) => [element, element.closest(".cause")]));
  const few = [...matching.values()].flat().length <= FEW;
  for (const [list, cards] of matching) fold(list, cards, few ? FEW : FIRST.tests, "test", exempt);
  fold(byId("causes"), all("#causes > .cause:not([hidden])"), FIRST.causes, "cause", exempt);
  setHidden(byId("no-match"), !causes.length || causes.some((cause) => !cause.hidden));
  for (const link of all("#index a")) setHidden(link, byId(link.hash.slice(1))?.hidden ?? true);
}

function filtersChanged() {
  for (const card of kept) if (!card.ariaBusy) kept.delete(card);
  arrange();
  saveFilters();
}

/** The filters belong to the history's entry. A browser would restore the fields, and not say so. */
function saveFilters() {
  history.replaceState(Object.fromEntries(new FormData(byId("filters"))), "");
}

function restoreFilters() {
  for (const field of history.state ? byId("filters").elements : []) {
    if (field.type === "checkbox") field.checked = field.name in history.state;
    else field.value = history.state[field.name];
    if (field.selectedIndex < 0) field.selectedIndex = 0; // nothing has that value any more
  }
  offerFilters();
  arrange();
}

/** Find what the address names. A test that is not failing may be among the flaky ones. */
function linkedElement() {
  const name = location.hash.slice(1);
  const id = name.match(/^card-([\da-f]+)/)?.[1];
  return byId(name) ?? (id && document.querySelector(`article[data-card="${id}"]`));
}

/** Show the view, and open the card or the cause, that the address names. */
function followLink() {
  const target = linkedElement();
  const flaky = Boolean(target?.closest("#flaky"));
  document.documentElement.dataset.view = flaky ? "flaky" : "failures";
  for (const link of all(".toolbar nav a")) {
    link.ariaCurrent = (link.hash === "#flaky") === flaky ? "page" : null;
  }
  const wanted = target?.matches("article, .cause");
  if (wanted) target.dataset.linked = "";
  restoreFilters();
  // A new link overrules the filters. After Back, they are as the user left them.
  if (wanted && target.closest("[hidden]") && !history.state) byId("filters").reset();
  if (!history.state) filtersChanged();
  markLinked();
  if (!wanted) return;
  if (target.matches("article")) target.firstElementChild.open = true;
  setPlace(target);
  measureToolbar();
  target.scrollIntoView();
}

/** `:target` would do, but it ignores an address that a script has set. */
function markLinked() {
  document.querySelector(".linked")?.classList.remove("linked");
  linkedElement()?.closest("article")?.classList.add("linked");
}

/** Make the address that of the test which was opened last, for as long as it is open. */
function followOpenTest(card) {
  const address = new URL(location);
  if (card.firstElementChild.open) address.hash = card.id;
  else if (card === linkedElement()) address.hash = card.closest("#flaky") ? "flaky" : "";
  history.replaceState(history.state, "", address);
  markLinked();
}

/** The toolbar is as many lines high as its filters need, and a linked test goes below it. */
function measureToolbar() {
  const height = document.querySelector(".toolbar").offsetHeight;
  document.documentElement.style.setProperty("--toolbar", `${height}px`);
}

function setPlace(element) {
  const holder = element.closest("article, .cause");
  if (!holder) return;
  place.selectNode(holder);
  if (holder.matches(".cause")) place.collapse(true); // so that its first test is the next
}

function shownTests() {
  const view = byId(document.documentElement.dataset.view);
  return all("article", view).filter((card) => !card.closest("[hidden], .folded, .deleted"));
}

/** Go to the next test for a `step` of 1, and to the one before for -1. At either end, stay. */
function moveFocus(step) {
  const cards = shownTests();
  const at = (side) => cards.filter((card) => place.comparePoint(card, 0) === side);
  const next = at(step).at(step > 0 ? 0 : -1) ?? at(0)[0] ?? cards[0];
  next?.querySelector("summary").focus();
}

function openFirstMatch() {
  const [card] = shownTests();
  if (!card) return;
  card.firstElementChild.open = true;
  card.querySelector("summary").focus();
}

const keys = {
  "/": () => byId("filters").elements.words.focus(),
  j: () => loaded.then(() => moveFocus(1)),
  k: () => loaded.then(() => moveFocus(-1)),
};

addEventListener("click", (event) => {
  setPlace(event.target);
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
addEventListener(
  "toggle",
  ({ target }) => {
    if (target.matches("article > details")) followOpenTest(target.parentElement);
  },
  true,
);
addEventListener("focusin", (event) => setPlace(event.target));
addEventListener("input", () => loaded.then(filtersChanged));
addEventListener("submit", (event) => {
  event.preventDefault();
  loaded.then(openFirstMatch);
});
addEventListener("popstate", () => loaded.then(followLink));
addEventListener("pageshow", (event) => event.persisted && restoreFilters());
loaded.then(() => {
  offerFilters();
  followLink();
  new ResizeObserver(measureToolbar).observe(document.querySelector(".toolbar"));
});
