// The live page: it polls the server, brings the cards up to date in place, and acts on them.

const TOKEN = new URLSearchParams(location.search).get("token");
const BUSY = { retry: "retrying", diagnose: "diagnosing", why: "investigating" };
const EXPECTED = { ...BUSY, skip: "skipped", delete: "deleted" };
const LABELS = { escalated: "failed, escalated", unknown: "no connection" };
const NO_CONNECTION = "No connection to error-triage serve. The buttons wait until it is back.";
const NEW_TOKEN = "The server was restarted. Open the new address that it printed.";

/** The status that a card has from a click until the server answers. */
const asked = new Map();
/** The status of each card that a command is working on, here or in a terminal. */
let claims = {};
/** The status of each card that a job of this server is working on. */
let working = new Map();
/** The ids of the jobs that this tab has seen running. It goes on showing their output. */
const watched = new Set();
/** Why the page cannot follow the store, if it cannot. */
let trouble = "";
/** Requests go one at a time, so that an old answer never overwrites a newer one. */
let queue = Promise.resolve();

const idOf = (card) => card.dataset.card;
/** A card may be shown under a cause for each of its environments, and among the flaky tests. */
const shownAs = (id) => all(`article[data-card="${id}"]`);

function request(path, cards, more) {
  const seen = byId("board").dataset.revision;
  const query = new URLSearchParams({ token: TOKEN, seen, ...more });
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  return fetch(`${path}?${query}`, {
    signal: AbortSignal.timeout(cards ? 30_000 : 10_000),
    ...(cards && { ...post, body: JSON.stringify({ cards }) }),
  });
}

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html; // the server's templates have escaped it
  return template.content;
}

/** Ask for the state, after an action if `cards` are given. Resolves to whether it was done. */
function exchange(path, cards) {
  const turn = async () => {
    let state;
    try {
      const response = await request(path, cards);
      if (response.ok || response.status === 409) state = await response.json();
      else trouble = response.status === 403 ? NEW_TOKEN : await response.text();
    } catch {
      trouble = NO_CONNECTION;
    }
    const focused = document.activeElement.closest("article *");
    for (const id of cards ?? []) asked.delete(id);
    if (state) {
      trouble = "";
      if (state.board) showBoard(state.board);
      claims = state.claims;
      showJobs(state.jobs);
      if (state.refusal) say(`Not done: ${state.refusal}.`);
    }
    paint(Boolean(state?.board));
    // A card that has moved to another cause has dropped the focus.
    if (document.activeElement === document.body) focused?.focus();
    return Boolean(state) && !state.refusal;
  };
  queue = queue.then(turn, turn);
  return queue;
}

/** Bring the page up to date without moving what the user is working on. */
function showBoard(board) {
  const fresh = parse(board.html);
  const causes = all(".cause", fresh);
  const open = new Set([...all("article", fresh), ...causes].map((element) => element.id));
  const resolved = new Set(board.resolved);
  for (const card of all("article").filter((card) => !open.has(card.id))) {
    const isResolved = resolved.has(idOf(card)) || resolved.has(card.id);
    if (isResolved && card.closest(".cause")) card.dataset.status = "resolved";
    else card.remove();
  }
  let previous = null;
  for (const cause of causes) previous = placeCause(cause, previous, open);
  for (const cause of all(".cause")) if (!cause.querySelector("article")) cause.remove();
  placeCards(all("#flaky article", fresh), byId("flaky-tests"));
  for (const id of ["index", "no-cards"]) replaceIfChanged(byId(id), fresh.getElementById(id));
  byId("board").dataset.revision = board.revision;
  byId("flaky-count").textContent = board.flaky;
  const headline = document.querySelector("h1");
  headline.textContent = board.headline;
  headline.dataset.result = board.result;
  setHidden(byId("no-cards"), all(".cause").length > 0);
}

function placeCause(fresh, previous, open) {
  const cards = all("article", fresh);
  // A cause whose cards have all got one other error, or a proof, keeps its place.
  const former = byId(cards[0].id)?.closest(".cause");
  const ids = new Set(cards.map((card) => card.id));
  const isSame = () => !open.has(former.id) && all("article", former).every((c) => ids.has(c.id));
  let cause = byId(fresh.id) ?? (former && isSame() ? former : null);
  if (cause) {
    cause.id = fresh.id;
    cause.toggleAttribute("data-new", "new" in fresh.dataset);
    Object.assign(cause.dataset, fresh.dataset);
    replaceIfChanged(cause.firstElementChild, fresh.firstElementChild);
  } else {
    cause = fresh;
    cause.querySelector(".tests").replaceChildren();
    insert(cause, byId("causes"), previous);
  }
  placeCards(cards, cause.querySelector(".tests"));
  return cause;
}

function placeCards(cards, list) {
  let before = null;
  for (const card of cards) {
    const shown = byId(card.id) ?? card;
    if (shown.dataset.version !== card.dataset.version) updateCard(shown, card);
    else shown.dataset.status = card.dataset.status;
    if (shown.parentElement !== list) insert(shown, list, before);
    before = shown;
  }
}

function insert(element, parent, previous) {
  if (previous) previous.after(element);
  else parent.prepend(element);
}

/** Compare texts, because the page opens, folds and disables things by their attributes. */
function replaceIfChanged(shown, fresh) {
  if (shown.textContent !== fresh.textContent) shown.replaceWith(fresh);
}

/** The status line stays the same element, or a screen reader would not announce it. */
function updateCard(card, fresh) {
  Object.assign(card.dataset, fresh.dataset);
  card.querySelector("summary").replaceChildren(...fresh.querySelector("summary").childNodes);
  searchTexts.delete(card);
  const [shown, wanted] = [card, fresh].map((one) => all(".controls button", one));
  const names = (buttons) => buttons.map((button) => button.dataset.do).join();
  if (names(shown) !== names(wanted)) {
    for (const button of shown) button.remove();
    card.querySelector(".controls").append(...wanted);
    card.painted = undefined;
  }
  const [evidence, freshEvidence] = [card, fresh].map((one) => one.querySelector(".evidence"));
  if (evidence.className !== freshEvidence.className) evidence.replaceWith(freshEvidence);
  if (card.firstElementChild.open) loadEvidence(card);
}

async function loadEvidence(card) {
  const evidence = card.querySelector(".fetched");
  if (!evidence) return;
  const { environment } = card.dataset;
  try {
    const there = environment === undefined ? {} : { environment };
    const response = await request(`cards/${idOf(card)}`, undefined, there);
    const text = await response.text();
    evidence.replaceChildren(response.ok ? parse(text) : text);
  } catch {
    if (!evidence.children.length) evidence.textContent = "No connection.";
  }
}

function showJobs(jobs) {
  const running = jobs.filter((job) => job.busy);
  working = new Map(running.flatMap((job) => job.cards.map((id) => [id, job.busy])));
  const latest = new Map();
  for (const job of jobs) {
    if (job.busy) watched.add(job.id);
    if (watched.has(job.id)) for (const holder of holdersOf(job)) latest.set(holder, job);
  }
  for (const [holder, job] of latest) showOutput(holder, job);
}

/** A job's output goes in its card, or in its cause if it has several cards. */
function holdersOf(job) {
  if (job.cards.length === 1) return shownAs(job.cards[0]);
  // Its cards may move to other causes meanwhile.
  const panel = document.querySelector(`[data-job="${job.id}"]`);
  if (panel) return [panel.parentElement];
  const ids = new Set(job.cards);
  const card = all(".cause article").find((card) => ids.has(idOf(card)));
  return card ? [card.closest(".cause")] : [];
}

function showOutput(holder, job) {
  let panel = holder.querySelector(":scope > .job");
  if (panel?.dataset.job !== job.id) {
    panel?.remove();
    panel = parse(
      '<div class="job"><details open><summary></summary>' +
        '<pre role="log" aria-live="off" aria-label="Output" tabindex="0"></pre></details></div>',
    ).firstChild;
    panel.dataset.job = job.id;
    holder.querySelector(":scope > :is(.controls, .whole)").after(panel);
  }
  const [title, output] = all("summary, pre", panel);
  const following = output.scrollHeight - output.scrollTop - output.clientHeight < 20;
  if (title.textContent !== job.title) title.textContent = job.title;
  if (output.textContent === job.output) return;
  output.textContent = job.output;
  if (following) output.scrollTop = output.scrollHeight;
}

/** Give each card its status and each button its state. */
function paint(boardChanged) {
  let changed = boardChanged;
  for (const cause of all(".cause")) {
    const cards = all("article", cause);
    if (!cards.filter(paintCard).length && !boardChanged) continue;
    changed = true;
    paintCause(cause, cards);
  }
  for (const card of all("#flaky article")) paintCard(card);
  if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
  setHidden(byId("trouble"), !trouble);
  if (!changed) return;
  offerFilters();
  arrange();
}

function paintCause(cause, cards) {
  const [why, retry, stop] = cause.querySelector(".whole").children;
  const resolved = cards.every((card) => card.dataset.status === "resolved");
  cause.classList.toggle("resolved", resolved);
  const unexplained = toInvestigate(cause);
  why.hidden = !unexplained.length;
  why.disabled = Boolean(trouble) || unexplained.some((card) => card.ariaBusy);
  retry.hidden = cards.length < 2 || resolved || !cause.querySelector("[data-do=retry]");
  retry.disabled = !readyFor("retry", cause).length;
  stop.hidden = !cards.some((card) => working.has(idOf(card))) || Boolean(trouble);
  retry.parentElement.hidden = why.hidden && retry.hidden && stop.hidden;
}

/** What is being done to a card is laid over its `data-status`, which the filter goes by. */
function paintCard(card) {
  const id = idOf(card);
  let status = asked.get(id) ?? working.get(id) ?? claims[id] ?? card.dataset.status;
  if (trouble && Object.values(BUSY).includes(status)) status = "unknown";
  const look = `${status} ${card.dataset.status} ${Boolean(trouble)} ${working.has(id)}`;
  if (card.painted === look) return false;
  card.painted = look;
  const busy = Object.values(BUSY).includes(status);
  // Whoever watches a card wants to see how it ends, even if it then fits the filters no more.
  if (busy && !card.closest("[hidden], .folded")) kept.add(card);
  card.ariaBusy = busy ? "true" : null;
  for (const name of ["deleted", "unknown"]) card.classList.toggle(name, status === name);
  const [line, ...buttons] = card.querySelector(".controls").children;
  const label = LABELS[status] ?? status;
  if (line.textContent !== label) line.textContent = label;
  for (const button of buttons) {
    const isStop = button.dataset.do === "stop";
    button.disabled = Boolean(trouble) || (busy && !isStop);
    setHidden(button, isStop ? !working.has(id) : status === "resolved");
  }
  return true;
}

/** List a cause's cards for `why`. A proof for one alone would split it from the others. */
function toInvestigate(element) {
  const selector = "[data-investigable=true]:not([data-status=resolved])";
  return all(selector, element.closest(".cause"));
}

/** List the cards of the cause that holds `element` whose button for an action can be pressed. */
function readyFor(action, element) {
  const buttons = all(`[data-do=${action}]:enabled:not([hidden])`, element.closest(".cause"));
  return buttons.map((button) => button.closest("article"));
}

function act(action, button, cards = [button.closest("article")]) {
  const ids = cards.map(idOf);
  // A button that is about to be disabled would drop the keyboard's focus.
  (button.closest("article") ?? cards[0]).querySelector("summary").focus({ preventScroll: true });
  for (const id of ids) asked.set(id, EXPECTED[action]);
  paint();
  return exchange(action, ids);
}

/** Show a message until it is dismissed. With `undo`, it gets a button that calls that. */
function say(text, undo) {
  const message = parse(
    '<p class="message"><span></span><button>Undo</button><button>Dismiss</button></p>',
  ).firstChild;
  const [words, undoButton, dismiss] = message.children;
  words.textContent = text;
  undoButton.hidden = !undo;
  undoButton.addEventListener("click", async () => {
    undoButton.disabled = true;
    if (await undo()) message.remove();
    undoButton.disabled = false;
  });
  dismiss.addEventListener("click", () => message.remove());
  byId("trouble").before(message);
  for (const old of all(".message:not(#trouble)").slice(0, -3)) old.remove();
  if (undo) undoButton.focus();
  return message;
}

for (const action of ["retry", "diagnose", "skip"]) {
  actions[action] = (button) => act(action, button);
}
actions.why = (button) => act("why", button, toInvestigate(button));
actions.retryCause = (button) => act("retry", button, readyFor("retry", button));
actions.stop = (button) => {
  const card = button.closest("article");
  return exchange("stop", (card ? [card] : all("article", button.closest(".cause"))).map(idOf));
};
actions.delete = async (button) => {
  const card = button.closest("article");
  const deleted = act("delete", button);
  const message = say(`Deleted ${card.querySelector(".test").textContent}`, async () => {
    const restored = await exchange("restore", [idOf(card)]);
    byId(card.id)?.querySelector("summary").focus();
    return restored;
  });
  if (!(await deleted)) message.remove();
};

function poll() {
  exchange("state").finally(() => setTimeout(poll, working.size ? 300 : 1000));
}

addEventListener(
  "toggle",
  ({ target }) => {
    if (target.open && target.matches("article > details")) loadEvidence(target.parentElement);
  },
  true,
);
loaded.then(() => {
  paint(true);
  poll();
});

// A restarted server has a new token. The tab that is opened with it tells the older tabs.
const tabs = new BroadcastChannel("error-triage");
tabs.postMessage(TOKEN);
tabs.addEventListener("message", ({ data }) => {
  if (data !== TOKEN) location.search = new URLSearchParams({ token: data });
});
