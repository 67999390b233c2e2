// The live page: it polls the server, brings the cards up to date in place, and acts on them.

const TOKEN = new URLSearchParams(location.search).get("token");
const BUSY = { retry: "retrying", diagnose: "diagnosing", blame: "blaming" };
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
/** Why the page cannot follow the store, if it cannot. */
let trouble = "";
/** Requests go one at a time, so that an old answer never overwrites a newer one. */
let queue = Promise.resolve();

const idOf = (card) => card.id.slice("card-".length);
const cardOf = (id) => byId(`card-${id}`);

function request(path, cards) {
  const query = new URLSearchParams({ token: TOKEN, seen: byId("board").dataset.revision });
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
    for (const id of cards ?? []) asked.delete(id);
    if (state) {
      trouble = "";
      if (state.board) showBoard(state.board);
      claims = state.claims;
      showJobs(state.jobs);
      if (state.refusal) say(`Not done: ${state.refusal}.`);
    }
    paint(Boolean(state?.board));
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
    if (resolved.has(idOf(card))) card.dataset.stored = "resolved";
    else card.remove();
  }
  let previous = null;
  for (const cause of causes) previous = placeCause(cause, previous, open);
  for (const cause of all(".cause")) if (!cause.querySelector("article")) cause.remove();
  for (const id of ["index", "flaky"]) replaceIfChanged(byId(id), fresh.getElementById(id));
  byId("board").dataset.revision = board.revision;
  byId("flaky-count").textContent = board.flaky;
  const headline = document.querySelector("h1");
  headline.textContent = board.headline;
  headline.dataset.result = board.result;
  setHidden(byId("no-cards"), all(".cause").length > 0);
}

function placeCause(fresh, previous, open) {
  const cards = all("article", fresh);
  // A cause that has changed its error keeps its place.
  const former = byId(cards[0].id)?.closest(".cause");
  let cause = byId(fresh.id) ?? (former && !open.has(former.id) ? former : null);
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
  const list = cause.querySelector(".tests");
  let before = null;
  for (const card of cards) {
    const shown = byId(card.id) ?? card;
    if (shown.dataset.version !== card.dataset.version) updateCard(shown, card);
    else shown.dataset.stored = card.dataset.stored;
    const pinned = shown.dataset.pinned === shown.dataset.run;
    if (shown.parentElement !== list && !pinned) insert(shown, list, before);
    if (shown.parentElement === list) before = shown;
  }
  return cause;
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
  const { stored, category, run, version } = fresh.dataset;
  Object.assign(card.dataset, { stored, category, run, version });
  card.querySelector("summary").replaceChildren(...fresh.querySelector("summary").childNodes);
  const [shown, wanted] = [card, fresh].map((one) => all("button", one.querySelector(".controls")));
  if (shown.length !== wanted.length) {
    for (const button of shown) button.remove();
    card.querySelector(".controls").append(...wanted);
    card.painted = undefined;
  }
  if (card.firstElementChild.open) loadEvidence(card);
}

async function loadEvidence(card) {
  const evidence = card.querySelector(".evidence");
  try {
    const response = await request(`cards/${idOf(card)}`);
    const text = await response.text();
    evidence.replaceChildren(response.ok ? parse(text) : text);
  } catch {
    if (!evidence.children.length) evidence.textContent = "No connection.";
  }
}

function showJobs(jobs) {
  const running = jobs.filter((job) => job.busy);
  working = new Map(running.flatMap((job) => job.cards.map((id) => [id, job.busy])));
  for (const job of jobs) {
    const panel = byId(`job-${job.id}`) ?? (job.busy && addPanel(job));
    if (!panel) continue;
    const [title, output] = all("summary, pre", panel);
    const following = output.scrollHeight - output.scrollTop - output.clientHeight < 20;
    if (title.textContent !== job.title) title.textContent = job.title;
    if (output.textContent === job.output) continue;
    output.textContent = job.output;
    if (following) output.scrollTop = output.scrollHeight;
  }
}

/** A job's output goes in its card, or in its cause if it has several cards. */
function addPanel(job) {
  const card = job.cards.map(cardOf).find(Boolean);
  if (!card) return null;
  const panel = parse(
    '<div class="job"><details open><summary></summary>' +
      '<pre role="log" aria-live="off" aria-label="Output" tabindex="0"></pre></details></div>',
  ).firstChild;
  panel.id = `job-${job.id}`;
  const holder = job.cards.length > 1 ? card.closest(".cause") : card;
  holder.querySelector(":scope > .job")?.remove();
  holder.querySelector(holder === card ? ".controls" : ".whole").after(panel);
  return panel;
}

/** Give each card its status and each button its state. */
function paint(boardChanged) {
  let changed = boardChanged;
  for (const cause of all(".cause")) {
    const cards = all("article", cause);
    if (!cards.filter(paintCard).length && !boardChanged) continue;
    changed = true;
    const ready = readyFor("retry", cause).length;
    const stoppable = cards.some((card) => working.has(idOf(card)));
    const [retry, stop] = cause.querySelector(".whole").children;
    retry.disabled = !ready;
    const resolved = cards.every((card) => card.dataset.status === "resolved");
    cause.classList.toggle("resolved", resolved);
    retry.hidden = cards.length < 2 || resolved || !cause.querySelector("[data-do=retry]");
    stop.hidden = !stoppable || Boolean(trouble);
    retry.parentElement.hidden = retry.hidden && stop.hidden;
  }
  if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
  setHidden(byId("trouble"), !trouble);
  if (!changed) return;
  offerFilters();
  arrange();
}

function paintCard(card) {
  const id = idOf(card);
  let status = asked.get(id) ?? working.get(id) ?? claims[id] ?? card.dataset.stored;
  if (trouble && Object.values(BUSY).includes(status)) status = "unknown";
  const look = `${status} ${Boolean(trouble)} ${working.has(id)}`;
  if (card.painted === look) return false;
  card.painted = look;
  const busy = Object.values(BUSY).includes(status);
  // A retried card keeps its place, even if it gets another cause, until the next full run.
  if (busy) card.dataset.pinned = status === BUSY.retry ? card.dataset.run : "";
  card.dataset.status = status;
  card.ariaBusy = busy ? "true" : null;
  const [line, ...buttons] = card.querySelector(".controls").children;
  const label = LABELS[status] ?? status;
  if (line.textContent !== label) line.textContent = label;
  for (const button of buttons) {
    button.disabled = busy || Boolean(trouble);
    setHidden(button, status === "resolved");
  }
  return true;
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
// A proof for one card alone would split it from the rest of its cause.
actions.blame = (button) => act("blame", button, readyFor("blame", button));
actions.retryCause = (button) => act("retry", button, readyFor("retry", button));
actions.stop = (button) => exchange("stop", all("article", button.closest(".cause")).map(idOf));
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
